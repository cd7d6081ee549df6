"""Publicly reported bugs, which a default run finds on the releases that have them."""

from dataclasses import dataclass

import pytest

from tests.subjects.environments import EXAMPLES, OLD_PYTHON, activate

pytestmark = pytest.mark.nightly

FASTSTREAM_OF_2024 = (
    "aiokafka==0.12.0",
    "anyio==4.4.0",
    "click==8.1.7",
    "fast-depends==2.4.12",
    "pydantic==2.8.2",
    "redis==5.2.1",
    "typer==0.12.5",
)


@dataclass(frozen=True)
class Bug:
    pipeline: str
    """The example's folder and, after a slash, the pipeline's name in its rig.toml."""
    package: str
    affected: str
    fixed: str | None
    beside: tuple[str, ...] = ()
    """The other packages of the environment."""
    defect: str = "missing"
    counterpart: str | None = None
    """The fault to try on the fixed release, if the fix took away the site of the finding."""
    python: str = OLD_PYTHON


BUGS = {
    "dbos-733": Bug("dbos/dbos", "dbos", "2.25.0", "2.26.0", ("confluent-kafka==2.16.2",)),
    "faststream-1001": Bug(
        "known-bugs/faststream-nack", "faststream", "0.5.17", "0.5.18", FASTSTREAM_OF_2024
    ),
    "faststream-1748": Bug(
        "known-bugs/faststream-publish", "faststream", "0.5.22", "0.5.23", FASTSTREAM_OF_2024
    ),
    "faust-606": Bug(
        "known-bugs/faust", "faust-streaming", "0.15.3", None, ("aiokafka==0.12.0", "redis")
    ),
    "librdkafka-3020": Bug(
        "known-bugs/librdkafka",
        "confluent-kafka",
        "1.5.0",
        "1.6.0",
        defect="foreign",
        counterpart="kill",
        python="3.8",
    ),
    "quix-333": Bug("known-bugs/quix", "quixstreams", "2.4.2", "2.5.0"),
    "rq-580": Bug(
        "known-bugs/rq",
        "rq",
        "1.14.1",
        "1.16.0",
        ("redis==5.2.1",),
        counterpart="kill-after:redis.BLMOVE",
    ),
    "saq-127": Bug("saq/saq", "saq", "0.12.8", "0.13.0", ("redis==5.0.8",)),
    "taskiq-redis-131": Bug(
        "taskiq/taskiq",
        "taskiq-redis",
        "1.2.2",
        "1.2.3",
        ("taskiq==0.12.1",),
        counterpart="kill-after:redis.EXEC,kill-after:redis.XREADGROUP",
    ),
}


@pytest.mark.parametrize("name", BUGS)
def test_a_default_run_finds_it_and_the_fixed_release_survives(qualify, monkeypatch, name):
    bug = BUGS[name]
    example, pipeline = bug.pipeline.split("/")

    def run(release, **options):
        activate(monkeypatch, f"{bug.package}=={release}", *bug.beside, version=bug.python)
        file = EXAMPLES / example / "rig.toml"
        return qualify(pipeline, file=file, known=[], narrow=False, **options)

    found = run(bug.affected)
    assert found.forbidden == [bug.defect], found
    if bug.fixed:
        replay = bug.counterpart or found.findings[0].faults
        mended = run(bug.fixed, replay=replay, seed=found.setup.seed)
        assert mended.passed, mended
