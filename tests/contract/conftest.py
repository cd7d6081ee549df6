from importlib.util import find_spec

import pytest

from rig.servers.recipe import recipe_for, store_names

EXTRAS = {"parquet": "pyarrow"}


class WithoutDriver(pytest.Module):
    def collect(self):
        extra = self.path.stem.removeprefix("test_")
        pytest.skip(f"{extra} needs its driver: install stream-rig's `{extra}` extra")


def pytest_pycollect_makemodule(module_path, parent):
    """A store's file imports its driver. Under --require-live a missing one stays an error."""
    store = module_path.stem.removeprefix("test_")
    driver = recipe_for(store).driver if store in store_names() else EXTRAS.get(store)
    if driver and not find_spec(driver) and not parent.config.getoption("require_live"):
        return WithoutDriver.from_parent(parent, path=module_path)
    return None
