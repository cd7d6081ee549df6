"""Sinks of a user's own, for `--sink`. All but the first are broken."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rig.adapters.files import FileSink, read_files, staged_files
from rig.contracts import SinkSubject


def on_files(tmp_path, sink=FileSink):
    directory = tmp_path / "out"

    def pairs():
        return [(record.key, record.value) for record in read_files(directory)]

    return SinkSubject(partial(sink, directory), pairs, leftovers=partial(staged_files, directory))


class Forgetful(FileSink):
    """Discards what was pending at a crash, and calls it committed."""

    def open(self, context):
        super().open(replace(context, pending=()))
        self.restored = context.pending

    def commit(self, handle):
        if handle not in self.restored:
            super().commit(handle)


class Hasty(FileSink):
    def prepare(self, checkpoint):
        if handle := super().prepare(checkpoint):
            self.commit(handle)
        return handle


class Untidy(FileSink):
    def abort(self, handle):
        pass


class Brittle(FileSink):
    def open(self, context):
        if context.pending:
            raise RuntimeError("cannot resume")
        super().open(context)


class Dead(FileSink):
    def open(self, context):
        raise RuntimeError("no such table")


forgetful, hasty, untidy, brittle, dead = (
    partial(on_files, sink=sink) for sink in (Forgetful, Hasty, Untidy, Brittle, Dead)
)


def hasty_in_one_place():
    return hasty(Path.cwd())
