"""The words that can stand before a parenthesis in a statement that writes nothing.

A function that is missing here is taken for a write, which costs a few faults more. One that is
here by mistake hides a write, so no pattern may match a name that a user is likely to choose.
"""

import re

_KEYWORDS = """
against all and any array as asc between binary both by case cast collate columns conflict cube
desc distinct div else end escape except exists explain fetch filter first for from group grouping
groups having ilike in index intersect interval into is join key lateral leading like limit match
materialized mod next not of offset on only operator or order over overlaps partition range regexp
returning rlike rollup row rows select set sets some symmetric system bernoulli repeatable
tablesample then to trailing union using value values variadic when where window with within xor
zone copy
"""
_TYPES = """
bigint bit char character date datetime dec decimal double float int integer json jsonb name nchar
numeric signed text time timestamp timestamptz unsigned varbinary varchar varying
"""
_AGGREGATES = """
any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count cume_dist dense_rank
every first_value group_concat lag last_value lead max min mode nth_value ntile percent_rank
percentile_cont percentile_disc rank row_number stddev stddev_pop stddev_samp string_agg sum
var_pop var_samp variance
"""
_SCALARS = """
abs ascii bin_to_uuid bit_length btrim cbrt ceil ceiling char_length character_length chr coalesce
concat concat_ws conv convert convert_from convert_to crc32 decode elt encode exp field find_in_set
floor format from_base64 gen_random_uuid greatest hashtext hashtextextended hex if ifnull initcap
insert instr isnull lcase least left length ln locate log log10 lower lpad ltrim md5 nullif
num_nonnulls num_nulls octet_length overlay pi position pow power quote quote_ident quote_literal
quote_nullable rand random repeat replace reverse right round rpad rtrim sha1 sha2 sha256 sign
split_part sqrt starts_with strcmp strpos substr substring substring_index to_base64 to_char to_hex
to_number translate trim trunc truncate ucase unhex upper uuid uuid_to_bin width_bucket
regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table
regexp_substr
"""
_TIMES = """
adddate age clock_timestamp convert_tz curdate current_date current_time current_timestamp curtime
date_add date_bin date_format date_part date_sub date_trunc datediff day extract from_unixtime hour
isfinite localtime localtimestamp make_date make_interval make_timestamp make_timestamptz minute
month now second statement_timestamp str_to_date subdate sysdate time_to_sec timediff timeofday
timestampadd timestampdiff timezone to_date to_timestamp transaction_timestamp unix_timestamp
utc_date utc_time utc_timestamp week year
"""
_COLLECTIONS = """
array_append array_cat array_length array_lower array_position array_prepend array_remove
array_to_json array_to_string array_upper cardinality generate_series generate_subscripts
row_to_json string_to_array to_json to_jsonb unnest
"""
_SESSION = """
col_description connection_id current_catalog current_database current_role current_schema
current_schemas current_setting current_user currval database format_type found_rows get_lock
inet_client_addr inet_server_addr inet_server_port is_free_lock is_used_lock last_insert_id lastval
obj_description release_all_locks release_lock row_count schema session_user set_config
shobj_description sleep user version
"""
_NAMES = frozenset(
    f"{_KEYWORDS}{_TYPES}{_AGGREGATES}{_SCALARS}{_TIMES}{_COLLECTIONS}{_SESSION}".split()
)
_FAMILIES = re.compile(
    r"""
    pg_(try_)?advisory_\w+ | pg_(get|current|is|last|snapshot|stat_get)_\w+ | _pg_\w+
    | pg_\w+_(is_visible|size) | pg_(sleep\w*|typeof|backend_pid|blocking_pids|size_pretty)
    | pg_(encoding_to_char|client_encoding|has_role|my_temp_schema|postmaster_start_time)
    | pg_(xact_status|xact_commit_timestamp|visible_in_snapshot|wal_lsn_diff|export_snapshot)
    | pg_logical_slot_peek_\w+ | txid_(current\w*|snapshot_\w+|status|visible_in_snapshot)
    | has_\w+_privilege | to_reg(class|type|proc|procedure|namespace|role)
    | jsonb?_(agg|array|arrayagg|array_elements|array_elements_text|array_length|build_array
        |build_object|contains|contains_path|each|each_text|exists|extract|extract_path
        |extract_path_text|keys|length|object|objectagg|object_agg|object_keys|path_exists
        |path_query\w*|populate_record|populate_recordset|pretty|query|quote|set|strip_nulls|table
        |to_record|to_recordset|type|typeof|unquote|valid|value)
    """,
    re.VERBOSE,
)
_CATALOGUES = ("pg_catalog", "information_schema")


def writes_nothing(function: tuple[str, ...]) -> bool:
    """`function` is a name, after any qualifiers. In a user's schema it is the user's own."""
    *qualifiers, name = (part.lower() for part in function)
    if qualifiers and qualifiers[-1] not in _CATALOGUES:
        return False
    return name in _NAMES or bool(_FAMILIES.fullmatch(name))
