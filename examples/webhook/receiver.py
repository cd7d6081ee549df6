"""Takes payments as webhooks. It answers only when the payment and the balance are committed."""

import json
import sys
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (
    id text PRIMARY KEY, customer text, cents bigint, received_at timestamptz DEFAULT now());
CREATE TABLE IF NOT EXISTS balances (customer text PRIMARY KEY, cents bigint)"""
RECORD = "INSERT INTO payments VALUES (%(id)s, %(customer)s, %(cents)s) ON CONFLICT DO NOTHING"
CREDIT = """INSERT INTO balances VALUES (%(customer)s, %(cents)s)
    ON CONFLICT (customer) DO UPDATE SET cents = balances.cents + excluded.cents"""
config = tomllib.loads(Path(sys.argv[1]).read_text())


class Payments(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/hooks/payments":
            self.send_error(404)
            return
        payment = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with psycopg.connect(config["database"]) as database:
            if database.execute(RECORD, payment).rowcount:
                database.execute(CREDIT, payment)
        self.send_response(204)
        self.end_headers()


with psycopg.connect(config["database"]) as database:
    database.execute(SCHEMA)
ThreadingHTTPServer(("127.0.0.1", int(config["port"])), Payments).serve_forever()
