"""An input that is made of whole files of JSON Lines, in a folder or under a prefix."""

import itertools
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rig.adapters._input import UNSORTED_NAMES, Feeding, Message, as_lines
from rig.adapters._queued_input import QueuedInput, Writer

if TYPE_CHECKING:
    from rig.servers import Namespace


class FolderInput(QueuedInput):
    """A file may come after others with later names, as a slow upload does.

    The files of one partition never do, so its rows are in order if new files are read by name.
    """

    features = (UNSORTED_NAMES,)
    linger = 0.3
    largest_batch = 200

    def __init__(self, namespace: Namespace, feeding: Feeding) -> None:
        super().__init__(namespace, feeding)
        self.name = self.name.rstrip("/")
        self.file_numbers = itertools.count()

    @abstractmethod
    def publish(self, name: str, content: bytes) -> None:
        """Make a file appear all at once."""

    def connect(self, number: int) -> Writer:
        return _FileWriter(self)


class _FileWriter(Writer):
    def __init__(self, input: FolderInput) -> None:
        self._input = input

    def stage(self, messages: Sequence[Message]) -> None:
        self._name = f"part-{next(self._input.file_numbers):08}.jsonl"

    def commit(self, messages: Sequence[Message]) -> None:
        self._input.publish(self._name, as_lines(messages))
