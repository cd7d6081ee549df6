CREATE TABLE outbox (
    id bigserial PRIMARY KEY,
    customer text NOT NULL,
    payload jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
