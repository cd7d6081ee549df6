import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
QUICK = {"budget": 0, "settle": 0.5, "seed": 1, "outage": 3}
"""Only the faults that every run has. The deadline stays at its default, for a loaded machine."""


def pipeline(script, *arguments):
    return [sys.executable, str(Path(__file__).parent / "pipelines" / f"{script}.py"), *arguments]


def example(name):
    return [sys.executable, str(ROOT / "examples" / "consumer" / f"{name}.py")]


def found(result):
    return {name: count for name, count in result.defects.items() if count}


def fired(result):
    """The faults, each without what its site touches."""
    return [re.sub(r"/[^~]*|%pending", "", name) for name in fired_at_sites(result)]


def logs(folder):
    return sorted(Path(folder).glob("trials/*/logs/instance-0.log"))


def fired_at_sites(result):
    return [fault.name for fault in result.faults if fault.fired and fault.at_risk]
