"""saver.py HOW: copies a Redis stream to Postgres, with running totals that it keeps on its disk.

It trims the entries off the stream once it has saved their totals. HOW says how it saves them.
"""

import json
import os
import sqlite3
import sys
from pathlib import Path

import psycopg
import redis

HOW, STATE, INPUT = sys.argv[1], Path(os.environ["RIG_STATE_DIR"]), os.environ["RIG_INPUT"]
UPSERT = (
    "INSERT INTO output VALUES (%s, %s, %s) ON CONFLICT (id) DO UPDATE SET total = excluded.total"
)


class File:
    def load(self):
        return (STATE / "totals").read_text() if (STATE / "totals").exists() else None

    def save(self, text):
        with (STATE / "draft").open("w") as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        (STATE / "draft").replace(STATE / "totals")
        if HOW != "unsynced-rename":
            os.fsync(folder := os.open(STATE, os.O_RDONLY))
            os.close(folder)


class Sqlite:
    def __init__(self):
        self.database = sqlite3.connect(STATE / "totals.db")
        self.database.execute("PRAGMA journal_mode = WAL")
        self.database.execute("PRAGMA synchronous = FULL")
        self.database.execute("CREATE TABLE IF NOT EXISTS state (one INT PRIMARY KEY, body TEXT)")

    def load(self):
        return next((body for (body,) in self.database.execute("SELECT body FROM state")), None)

    def save(self, text):
        with self.database:
            self.database.execute("REPLACE INTO state VALUES (1, ?)", [text])


store = Sqlite() if HOW == "sqlite" else File()
state = json.loads(store.load() or '{"after": "0", "totals": {}}')
client = redis.from_url(os.environ["RIG_REDIS_URL"], retry=None, protocol=2)
database = psycopg.connect(os.environ["RIG_POSTGRES_URL"], autocommit=True)
while True:
    for _, entries in client.xread({INPUT: state["after"]}, 500, block=100):
        with database.transaction():
            for _, fields in entries:
                event, totals = json.loads(fields[b"value"]), state["totals"]
                total = totals[event["account"]] = totals.get(event["account"], 0) + event["amount"]
                database.execute(UPSERT, [event["id"], event["account"], total])
        state["after"] = entries[-1][0].decode()
        store.save(json.dumps(state))
        milliseconds, _, number = state["after"].partition("-")
        client.xtrim(INPUT, minid=f"{milliseconds}-{int(number) + 1}", approximate=False)
