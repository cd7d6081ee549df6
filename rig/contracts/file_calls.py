"""The checks for a sink or a source that keeps local files beside its server."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import pytest

from rig.contracts.aimed import AimedChecks
from rig.contracts.disk_sweep import NO_FILES, DiskSweep, Knowledge
from rig.contracts.suite import check
from rig.contracts.sweep import Cycle
from rig.contracts.wire_sweep import KEEP_REFUSING, TORN_WRITE
from rig.faults.disk import Disk

_KNOWLEDGE = pytest.StashKey[dict[object, Knowledge]]()
type _Sweeper = Callable[[dict[str, Cycle], Sequence[str]], None]


class FileChecks(AimedChecks):
    keeps_no_files: ClassVar[bool] = False
    """Vouches for the connector where file calls cannot be traced. Elsewhere the rig looks."""

    @pytest.fixture
    def known_files(self, request: pytest.FixtureRequest) -> Knowledge:
        """A check asks for this first, so that it can be skipped before a server is prepared."""
        # A parametrised subject may be another connector each time.
        variant = type(self), request.node.name.partition("[")[2]
        known = request.config.stash.setdefault(_KNOWLEDGE, {}).setdefault(variant, Knowledge())
        if known.has_no_files:
            pytest.skip(NO_FILES)
        return known

    @pytest.fixture
    def sweep_files(self, request: pytest.FixtureRequest, known_files: Knowledge) -> _Sweeper:
        if self.keeps_no_files and Disk.obstacle():
            pytest.skip(NO_FILES)

        def sweep(cycles: dict[str, Cycle], actions: Sequence[str]) -> None:
            landmarks = {
                "pytest": request.getfixturevalue("tmp_path_factory").getbasetemp(),
                "tmp_path": request.getfixturevalue("tmp_path"),
            }
            DiskSweep(self.trial, actions, landmarks, known_files).run(self._file_cycles(cycles))

        return sweep

    def _file_cycles(self, cycles: dict[str, Cycle]) -> dict[str, Cycle]:
        return cycles

    @check()
    def test_kill_at_each_file_call(self, sweep_files: _Sweeper, cycles: dict[str, Cycle]) -> None:
        """The claim holds if the process dies between a file call and the next call or request."""
        sweep_files(cycles, ["kill-after", "kill-before"])

    @check()
    def test_each_file_call_refused(self, sweep_files: _Sweeper, cycles: dict[str, Cycle]) -> None:
        """ENOSPC or EIO, once or at every retry, ends in a loud failure or in full delivery."""
        sweep_files(cycles, ["error", KEEP_REFUSING])

    @check()
    def test_each_file_write_cut_short(
        self, sweep_files: _Sweeper, cycles: dict[str, Cycle]
    ) -> None:
        """Half a write is not taken for whole, and spoils nothing if the disk is then full."""
        sweep_files(cycles, ["short-write", TORN_WRITE])
