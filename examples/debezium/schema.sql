CREATE TABLE orders (id bigint PRIMARY KEY, account text, amount bigint, ts bigint);
CREATE PUBLICATION dbz_publication FOR TABLE orders;
SELECT pg_create_logical_replication_slot('debezium', 'pgoutput');
