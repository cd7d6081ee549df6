"""A pipeline whose file calls are traced, beside the same pipeline untraced.

Both write to a real Redis through the proxy, as under `rig qualify`, and never wait for input, so
every microsecond of tracing shows. The ratio is the traced rate over the untraced, for the best of
alternating runs, so 1.0 means no cost.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from rig.faults.disk import Disk
from rig.faults.wire import Proxy
from rig.servers import Pool

RUNS = 7
HERE = Path(__file__).parent
# How many batches, of how many rows, and after how many batches the position is saved.
SHAPES = {
    "batches": (100, 500, 20),
    "a_save_for_each_batch": (70, 500, 1),
    "row_by_row": (1500, 1, 500),
}


def _seconds(popen, command, folder):
    with popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        return float(process.stdout.read())


def _start_ms(popen):
    start = time.perf_counter()
    popen(["true"]).wait()
    return 1000 * (time.perf_counter() - start)


def _commands(folder):
    yield "python", [sys.executable, HERE / "_pipeline.py"]
    if shutil.which("javac"):
        subprocess.run(["javac", "-d", folder, HERE / "_Pipeline.java"], check=True)
        yield "jvm", ["java", "-XX:TieredStopAtLevel=1", "-cp", folder, "Pipeline"]


def run():
    if why := Disk.obstacle():
        raise RuntimeError(why)
    with (
        Pool() as pool,
        pool.server("redis").namespace() as redis,
        Proxy("redis", redis.host, redis.port) as proxy,
        tempfile.TemporaryDirectory() as folder,
        Disk({"state": folder}) as disk,
    ):
        database = urlsplit(redis.direct_url).path.strip("/")
        starts = [_start_ms(disk.popen) - _start_ms(subprocess.Popen) for _ in range(50)]
        for runtime, program in _commands(folder):
            for shape, numbers in SHAPES.items():
                command = [*program, *map(str, (proxy.port, database, *numbers))]
                disk.clear()
                pairs = [
                    [_seconds(popen, command, folder) for popen in (subprocess.Popen, disk.popen)]
                    for _ in range(RUNS)
                ]
                assert disk.counts["disk.rename"]
                plain, traced = map(min, zip(*pairs, strict=True))
                yield {
                    "name": f"disk/{runtime}/{shape}",
                    "ratio": plain / traced,
                    "untraced_seconds": round(plain, 3),
                    "added_to_a_start_ms": round(statistics.median(starts), 1),
                }
