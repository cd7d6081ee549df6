"""Connectors for a directory of JSON Lines files."""

from rig.adapters.files.reader import read_files, staged_files
from rig.adapters.files.sink import FileSink
from rig.adapters.files.source import FileSource

__all__ = ["FileSink", "FileSource", "read_files", "staged_files"]
