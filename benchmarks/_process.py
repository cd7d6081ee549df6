"""Times a whole Python process."""

import os
import subprocess
import sys
import time


def timed(arguments, code=0, **options):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == code, f"{command} exited with {process.returncode}"
    per_mb = 2**20 if sys.platform == "darwin" else 2**10
    return round(time.perf_counter() - start, 2), usage.ru_maxrss // per_mb


def copy_to(path, query):
    """In a process of its own, since a child inherits its parent's peak memory."""
    timed(["-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", f"COPY ({query}) TO '{path}'"])
