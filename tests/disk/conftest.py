import pytest

from rig.faults.disk import Disk


@pytest.fixture(autouse=True)
def _tracing(request):
    if why := Disk.obstacle():
        (pytest.fail if request.config.getoption("require_live") else pytest.skip)(why)


@pytest.fixture
def state(tmp_path):
    (folder := tmp_path / "state").mkdir()
    return folder


@pytest.fixture
def disk(state):
    with Disk({"state": state}) as disk:
        yield disk
