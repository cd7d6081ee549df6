import pytest


@pytest.fixture
def server_options(request):
    """Makes an inner pytest run get its servers as this one does."""
    way, strict = request.config.getoption("servers"), request.config.getoption("require_live")
    return [*([f"--servers={way}"] if way else []), *(["--require-live"] if strict else [])]


@pytest.fixture
def pytester(request, monkeypatch):
    """Pytester moves HOME, and the inner run must still find the installed servers."""
    from rig.servers.cache import cache_dir

    monkeypatch.setenv("RIG_CACHE_DIR", str(cache_dir()))
    return request.getfixturevalue("pytester")
