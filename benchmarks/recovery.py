"""From SIGKILL to the next confirmed checkpoint that holds output, with `kafka_2pc`.

Each case is a campaign of fifty kills at random moments, and counts only if its output is exact.
The time includes starting a new Python process. No peer runs here, so `ratio` is the target of one
second over the median.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig.qualify.campaign.campaign import campaign
from rig.qualify.campaign.options import Options
from rig.qualify.subjects import kafka_2pc
from rig.servers import Pool

KILLS = 50
TARGET_SECONDS = 1


def run() -> Iterator[dict[str, Any]]:
    with Pool() as pool:
        for victim in ("worker", "coordinator"):
            options = Options(faults=KILLS, only=[f"kill:{victim}"], rate=1000, gap=0)
            with tempfile.TemporaryDirectory() as folder:
                result = campaign(kafka_2pc, options, pool, Path(folder))
            assert result.passed, result
            seconds = [fault.recovery for fault in result.faults]
            yield {
                "name": f"recovery: {victim} killed",
                "ratio": TARGET_SECONDS / statistics.median(seconds),
                "kills": len(seconds),
                "median_s": round(statistics.median(seconds), 3),
                "worst_s": max(seconds),
            }
