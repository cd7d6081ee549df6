"""What the proxy knows about Redis's commands: their kinds, and where their keys are."""

from collections.abc import Sequence


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


QUIET = _words("AUTH CLIENT COMMAND CONFIG ECHO HELLO INFO PING QUIT RESET SELECT TIME")
READS = _words(
    """
    BITCOUNT BITFIELD_RO BITPOS DBSIZE DISCARD DUMP EVAL_RO EVALSHA_RO EXISTS EXPIRETIME FCALL_RO
    GEODIST GEOHASH GEOPOS GEOSEARCH GET GETBIT GETRANGE HEXISTS HGET HGETALL HKEYS HLEN HMGET
    HRANDFIELD HSCAN HSTRLEN HTTL HVALS JSON_GET KEYS LINDEX LLEN LPOS LRANGE MGET MULTI OBJECT
    PEXPIRETIME PFCOUNT PTTL RANDOMKEY SCAN SCARD SCRIPT SDIFF SINTER SINTERCARD SISMEMBER SMEMBERS
    SMISMEMBER SORT_RO SRANDMEMBER SSCAN STRLEN SUNION TTL TYPE UNWATCH WAIT WAITAOF WATCH XINFO
    XLEN XPENDING XRANGE XREAD XREVRANGE ZCARD ZCOUNT ZDIFF ZINTER ZINTERCARD ZLEXCOUNT ZMSCORE
    ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE
    ZREVRANK ZSCAN ZSCORE ZUNION
    """
)
BLOCKING = _words("BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN XREAD XREADGROUP")
SUBSCRIBING = _words("MONITOR PSUBSCRIBE SSUBSCRIBE SUBSCRIBE")
"""After one of these, replies no longer match requests one for one."""
NEED_MEMORY = _words(
    """
    APPEND BITFIELD BITOP BLMOVE BRPOPLPUSH COPY DECR DECRBY GEOADD GETSET HINCRBY HINCRBYFLOAT
    HMSET HSET HSETNX INCR INCRBY INCRBYFLOAT LINSERT LMOVE LPUSH LPUSHX LSET MSET MSETNX PFADD
    PFMERGE PSETEX RESTORE RPOPLPUSH RPUSH RPUSHX SADD SDIFFSTORE SET SETBIT SETEX SETNX SETRANGE
    SINTERSTORE SUNIONSTORE XADD ZADD ZDIFFSTORE ZINCRBY ZINTERSTORE ZRANGESTORE ZUNIONSTORE
    """
)
"""A full server refuses these, and still runs those that free memory, such as DEL."""
NEVER_REFUSED = QUIET | _words("DISCARD FUNCTION MULTI REPLCONF SCRIPT SHUTDOWN UNWATCH WATCH")
"""Even a server that is busy with a script runs these, or some of their subcommands."""
SCRIPTED = _words("EVAL EVAL_RO EVALSHA EVALSHA_RO FCALL FCALL_RO")

_KEYLESS = QUIET | _words(
    """
    ACL BGREWRITEAOF BGSAVE CLUSTER DBSIZE DEBUG DISCARD EXEC FAILOVER FLUSHALL FLUSHDB FUNCTION
    KEYS LATENCY MIGRATE MODULE MULTI PSYNC PUBSUB RANDOMKEY REPLCONF REPLICAOF SAVE SCAN SCRIPT
    SHUTDOWN SLAVEOF SLOWLOG SWAPDB UNWATCH WAIT WAITAOF
    """
)
_KEYS_AT = {
    name: place
    for names, place in (
        (_KEYLESS, slice(0)),
        (_words("DEL EXISTS MGET PFCOUNT SDIFF SINTER SUNION TOUCH UNLINK WATCH"), slice(None)),
        (_words("BLMOVE BRPOPLPUSH COPY LMOVE RENAME RENAMENX RPOPLPUSH SMOVE"), slice(2)),
        (_words("BLPOP BRPOP BZPOPMAX BZPOPMIN"), slice(-1)),
        (_words("BITOP MEMORY OBJECT XGROUP XINFO"), slice(1, 2)),
        (_words("MSET MSETNX"), slice(0, None, 2)),
    )
    for name in names
}
_KEY_COUNT_AT = {
    **dict.fromkeys(_words("LMPOP SINTERCARD ZDIFF ZINTER ZINTERCARD ZMPOP ZUNION"), 0),
    **dict.fromkeys(SCRIPTED | {"BLMPOP", "BZMPOP"}, 1),
}


def keys_of(name: str, arguments: Sequence[bytes]) -> Sequence[bytes]:
    """A malformed command has none. The server will say what is wrong with it."""
    if name in _KEYS_AT:
        return arguments[_KEYS_AT[name]]
    if name in _KEY_COUNT_AT:
        return _counted(arguments[_KEY_COUNT_AT[name] :], step=1)
    if name == "MSETEX":
        return _counted(arguments, step=2)
    if name in ("XREAD", "XREADGROUP"):
        return _streams(name, arguments)
    return arguments[:1]  # That holds for the commands of modules too.


def _streams(name: str, arguments: Sequence[bytes]) -> Sequence[bytes]:
    # A group or a consumer may itself be called STREAMS. The keys are followed by as many ids.
    options = arguments[3:] if name == "XREADGROUP" else arguments
    for at, option in enumerate(options, 1):
        if option.upper() == b"STREAMS":
            return options[at : at + (len(options) - at) // 2]
    return ()


def _counted(arguments: Sequence[bytes], step: int) -> Sequence[bytes]:
    count = int(arguments[0][:9]) if arguments and arguments[0].isdigit() else 0
    return arguments[1 : 1 + count * step : step]
