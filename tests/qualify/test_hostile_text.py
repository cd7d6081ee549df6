"""Text that means something to SQL, HTML or a terminal stays text, through every store."""

import json
from xml.etree import ElementTree

import pytest

from tests.qualify.support import pipeline

COLUMN = 'it\'s "<b>" `名`'
TEXTS = [
    "'); DROP TABLE output; --",
    '<script>alert("x")</script> ]]> &amp;',
    "\x1b[2J\x1b]0;title\x07 [red]markup[/red]",
    "Ωμέγα 漢字 עברית 🙂 \u202e",
    "back\\slash %s {RIG_INPUT} $HOME\nsecond line\u2028",
]
STORES = ["kafka", "postgres", "mysql", "cassandra", "mongo", "s3"]


@pytest.mark.parametrize(
    "store", ["redis", *(pytest.param(store, marks=pytest.mark.nightly) for store in STORES)]
)
def test_it_survives_the_store_and_every_report(start_rig, tmp_path, store):
    rows = [{"id": f"{n} {TEXTS[n % 5]}", COLUMN: TEXTS[n % 5]} for n in range(100)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    rig = start_rig(store)
    noisy = ["sh", "-c", 'echo "$0"; exec "$@"', " ".join(TEXTS[:4])]
    command = [*noisy, *pipeline("correct", "acknowledged", store, "copy")]
    rig.qualify(f"--input in.jsonl --key id --to {store} --budget 0 --no-narrow", command)
    assert rig.wait() == 1, rig.printed

    assert rig.result.forbidden == ["duplicate"]
    observed = map(
        json.loads,
        (rig.folder / f"trials/{rig.result.trial}/observed.jsonl").read_bytes().splitlines(),
    )
    assert {row["id"]: row for row in observed} == {row["id"]: row for row in rows}
    assert not {"\x1b", "\x07", "\u202e"} & set(rig.printed)
    assert "[red]markup[/red]" in rig.printed
    page = (rig.folder / "report.html").read_text()
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert" in page
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure") is not None
