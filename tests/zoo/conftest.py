import os

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector, name, obj):
    """A broken connector's class runs only `test_is_caught`, unless ZOO_CHECKS asks for more."""
    if not hasattr(collector.obj, "test_is_caught") or not name.startswith("test_"):
        return None
    if os.environ.get("ZOO_CHECKS") == "basic":
        return None if getattr(obj, "basic", False) else []
    return None if name == "test_is_caught" else []
