"""The command that repeats a failure."""

import shlex

import pytest

from rig.qualify.spec.replay import replay_command
from rig.qualify.spec.spec import Spec


def replay(*command, faults=("kill",), **options):
    spec = Spec(command=command, workload="copy", to="postgres", seed=7, **options)
    return replay_command(spec, faults, lambda text: text.replace("swordfish", "***"))


def test_it_keeps_what_shapes_the_job_and_drops_what_chose_the_faults():
    options = {"keyed": True, "skip": ["zombie", "aborted-input"], "budget": 5, "shard": "1/2"}
    assert shlex.split(replay("app", "a b; $c", faults=["kill", "sigterm"], **options)) == [
        *["rig", "qualify", "--workload", "copy", "--to", "postgres", "--claim", "exactly-once"],
        *["--keyed", "--seed", "7", "--skip", "aborted-input", "--replay", "kill,sigterm"],
        *["--", "app", "a b; $c"],
    ]


@pytest.mark.parametrize("command", [("python", "./app.py"), ("./app.py", "--fast")])
def test_it_sets_the_variables_that_the_pipeline_mentions(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text("BATCH_SIZE, COMMIT_MODE, HOME")
    for name, value in {"BATCH_SIZE": "50", "COMMIT_MODE": "two-step", "UNRELATED": "1"}.items():
        monkeypatch.setenv(name, value)
    text = replay(*command)
    assert "BATCH_SIZE=50 COMMIT_MODE=two-step " in text
    assert "UNRELATED" not in text
    assert "HOME" not in text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "letmein"),
        ("DB_PW", "letmein"),
        ("WAREHOUSE", "hunter2"),
        ("WAREHOUSE", "swordfish"),
        ("WAREHOUSE", "$(reboot)"),
        ("RIG_POSTGRES_URL", "postgresql://me:letmein@localhost/db"),
    ],
)
def test_a_secret_is_left_for_the_shell_to_fill_in(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    text = replay("sh", "-c", f"app ${name} --password swordfish")
    assert f'{name}="${name}" ' in text
    assert value not in text
    assert "swordfish" not in text
