"""unruly.py HABIT: a correct copy from Kafka to Redis, with one bad habit."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import logic
import stores
from correct import acknowledged, atomic


def copy(store=None):
    atomic(store or stores.connect("redis"), logic.copy)


def leaves_its_lock():
    """Like a tool for migrations, it holds a lock while it starts, and a crash leaves that."""
    store = stores.connect("redis")
    if not store.client.set("lock", 1, nx=True):
        sys.exit("The lock is taken.")
    store.client.delete("lock")
    copy(store)


def remembering():
    """A store that keeps its last row, and the time at which it was written."""
    store = stores.connect("redis")
    save = store.save

    def save_and_remember(rows, old, new):
        save(rows, old, new)
        store.last = rows[-1:], time.monotonic()

    store.save, store.last = save_and_remember, None
    return store


def writes_nothing():
    store = stores.connect("redis")
    store.save = lambda *_: print("All is well.", flush=True)
    copy(store)


def hangs_after_a_crash():
    started = Path(os.environ["RIG_STATE_DIR"], "started")
    if started.exists():
        signal.pause()
    started.touch()
    copy()


def forks_and_floods():
    """The worker is a child in a session of its own, beside one that never stops printing."""
    subprocess.Popen(["yes", "flood"])
    subprocess.run([sys.executable, __file__, "copy", *sys.argv[2:]], start_new_session=True)


def bypasses_the_proxy():
    proxied, direct = os.environ["RIG_REDIS_URL"], sys.argv[2]
    copy(stores.Redis(f"redis://{direct}/{proxied.rpartition('/')[2]}", ()))


def repeats_its_last_row_when_idle():
    store = remembering()
    threading.Thread(target=copy, args=[store], daemon=True).start()
    while not store.last or time.monotonic() - store.last[1] < 2:
        time.sleep(0.05)
    store.write(store.last[0])
    signal.pause()


def leaves_a_transaction_open():
    """A copy to Kafka that at SIGTERM writes one more row, and neither commits nor aborts it."""

    def leave(*_):
        settings = {"transactional.id": f"{os.environ['RIG_JOB']}-last"}
        store = stores.connect("kafka", **settings)
        store.producer.init_transactions()
        store.producer.begin_transaction()
        store.write([{"id": 0}])
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    acknowledged(stores.connect("kafka"), logic.copy)


def repeats_its_last_row_at_sigterm():
    store = remembering()
    signal.signal(signal.SIGTERM, lambda *_: (store.write(store.last[0]), os._exit(0)))
    copy(store)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
