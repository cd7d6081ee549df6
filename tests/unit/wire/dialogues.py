"""For each protocol, a dialogue around any payload, built here without the dialects' help.

A dialogue is a list of turns: what the client says, what the server says, and the names of the
requests, all of which that turn answers.
"""

import struct
import zlib

import bson


def postgres(payload):
    def m(kind, body=b""):
        return kind + struct.pack("!i", len(body) + 4) + body

    def run(text):
        return m(b"P", b"\0" + text + b"\0\0\0") + m(b"B", b"\0\0" + payload) + m(b"E", bytes(5))

    done, ready = m(b"C", b"OK\0"), m(b"Z", b"I")
    ran = m(b"1") + m(b"2") + m(b"D", payload) + done
    return [
        (struct.pack("!ii", 8, 80877103), b"N", "SSLRequest"),
        (struct.pack("!ii", 9, 3 << 16) + b"\0", m(b"R", bytes(4)) + ready, "Startup"),
        (m(b"Q", b"begin\0"), done + m(b"N", payload) + m(b"Z", b"T"), "BEGIN"),
        (run(b"INSERT") + run(b"COMMIT") + m(b"S"), ran + ran + ready, "INSERT COMMIT"),
        (run(b"DELETE") * 2 + m(b"H") + m(b"S"), m(b"E", payload) + ready, "DELETE Sync"),
        (
            m(b"Q", b"COPY t FROM STDIN\0") + m(b"d", payload) + m(b"c"),
            m(b"G") + done + ready,
            "COPY CopyDone",
        ),
    ]


def mysql(payload):
    def packets(first, *bodies):
        return b"".join(
            struct.pack("<I", len(b) | n << 24) + b for n, b in enumerate(bodies, first)
        )

    ok, end, column, row = b"\0\0\0\2\0\0\0", b"\xfe\0\0\2\0", b"\3def", b"\0" + payload
    prepared = b"\0" + struct.pack("<IHH", 7, 0, 1) + bytes(3)
    return [
        (b"", packets(0, b"\x0a8.4\0"), ""),
        (packets(1, struct.pack("<I", 1 << 9) + payload), packets(2, b"\1\3", ok), "Handshake"),
        (packets(0, b"\3SELECT 1"), packets(1, b"\1", column, end, row, row, end), "SELECT"),
        (packets(0, b"\x16UPDATE t SET k = ?"), packets(1, prepared, column, end), "Prepare"),
        (packets(0, b"\x17\7\0\0\0" + payload), packets(1, ok), "UPDATE"),
        (
            packets(0, b"\x19\7\0\0\0") + packets(0, b"\3XA COMMIT"),
            packets(1, b"\xff"),
            "XA_COMMIT",
        ),
        (packets(0, b"\3LOAD DATA LOCAL"), packets(1, b"\xfbfile"), "LOAD"),
        (packets(2, row, b""), packets(4, ok), "LoadDone"),
    ]


def redis(payload):
    bulk = b"$%d\r\n%s\r\n" % (len(payload), payload)
    nested = b"*3\r\n" + bulk + b"%1\r\n+k\r\n*-1\r\n$-1\r\n"
    return [
        (b"*2\r\n$3\r\nset\r\n" + bulk + b"PING\r\n", b"+OK\r\n+PONG\r\n", "SET PING"),
        (b"*1\r\n$4\r\nEXEC\r\n", b">1\r\n:1\r\n|1\r\n+k\r\n_\r\n" + nested, "EXEC"),
    ]


def s3(payload):
    sized = b"Content-Length: %d\r\n\r\n" % len(payload)
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n.%s\r\n0\r\n\r\n" % (
        len(payload) + 1,
        payload,
    )
    ok = b"HTTP/1.1 200 OK\r\n"
    return [
        (b"PUT /b/k HTTP/1.1\r\nHost: h\r\n" + sized + payload, ok + chunked, "PutObject"),
        (b"HEAD /b/k HTTP/1.1\r\nHost: h\r\n\r\n", ok + sized, "HeadObject"),
        (
            b"PUT /b/k?uploadId=1 HTTP/1.1\r\nHost: h\r\n" + chunked,
            ok + sized + payload,
            "UploadPart",
        ),
        (b"DELETE /b/k HTTP/1.1\r\nHost: h\r\n\r\n", b"HTTP/1.1 204 None\r\n\r\n", "DeleteObject"),
    ]


def http(payload):
    return [(request, reply, request.split()[0].decode()) for request, reply, _ in s3(payload)]


def kafka_frame(body):
    return struct.pack("!i", len(body)) + body


def kafka_request(key, version, body=b""):
    return kafka_frame(struct.pack("!hhih", key, version, 1, -1) + body)


def kafka(payload):
    def produce(acks):
        topic = struct.pack("!hhiih1siii", -1, acks, 0, 1, 1, b"t", 1, 0, len(payload))
        return kafka_request(0, 7, topic + payload)

    end = kafka_request(26, 1, bytes(13))
    reply = kafka_frame(bytes(4) + payload)
    broker = struct.pack("!iiih", 1, 1, 1, 9) + b"127.0.0.1" + struct.pack("!i", 9092)
    return [
        (produce(0) + produce(1) + end, reply * 2, "Produce Produce EndTxn"),
        (kafka_request(3, 0, bytes(4)), kafka_frame(broker + bytes(4)), "Metadata"),
    ]


def mongo(payload):
    def m(number, answers, document, flags=0, first=b""):
        body = struct.pack("<I", flags) + first + b"\0" + bson.encode(document)
        return struct.pack("<iiii", len(body) + 16, number, answers, 2013) + body

    rows = b"documents\0" + bson.encode({"v": payload})
    insert = m(1, 0, {"insert": "t"}, first=b"\1" + struct.pack("<i", len(rows) + 4) + rows)
    hello = {"me": "127.0.0.1:27017", "v": payload}
    return [
        (insert + m(2, 0, {"find": "t"}), m(8, 2, {"v": payload}) + m(9, 1, {}), "insert find"),
        (m(3, 0, {"isMaster": 1}), m(10, 3, hello, flags=2) + m(11, 10, hello), "hello"),
    ]


def cassandra_frame(version, stream, opcode, body=b""):
    return struct.pack("!BBhBi", version, 0, stream, opcode, len(body)) + body


def cassandra_segment(payload):
    from cassandra.segment import CRC32_INITIAL, compute_crc24

    header = len(payload) | 1 << 17
    head = (header | compute_crc24(header, 3) << 24).to_bytes(6, "little")
    return head + payload + struct.pack("<I", zlib.crc32(payload, CRC32_INITIAL))


def cassandra(payload, version=4, wrap=lambda frame: frame):
    def ask(*fields):
        return wrap(cassandra_frame(version, *fields))

    def tell(*fields):
        return wrap(cassandra_frame(version | 0x80, *fields))

    return [
        (cassandra_frame(version, 0, 1), cassandra_frame(version | 0x80, 0, 2), "Startup"),
        (ask(1, 9, b"\0\0\0\6DELETE"), tell(1, 8, b"\0\0\0\4\0\2id"), "Prepare"),
        (
            ask(1, 10, b"\0\2id" + payload) + ask(2, 13, payload),
            tell(2, 8, payload) + tell(-1, 12, payload) + tell(1, 8),
            "DELETE BATCH",
        ),
    ]


DIALOGUES = {
    **{build.__name__: build for build in (postgres, mysql, redis, s3, kafka, mongo, cassandra)},
    "http": http,
    "cassandra-5": lambda payload: cassandra(payload, 5, cassandra_segment),
}
