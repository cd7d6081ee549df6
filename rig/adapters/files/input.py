"""A pipeline's input in a folder."""

from pathlib import Path

from rig.adapters._folder_input import FolderInput
from rig.adapters._input import Feeding
from rig.servers import Namespace


class Input(FolderInput):
    def __init__(self, namespace: Namespace, feeding: Feeding) -> None:
        super().__init__(namespace, feeding)
        self.name = str(Path(namespace.direct_url, self.name))

    def create(self) -> None:
        Path(self.name).mkdir(parents=True, exist_ok=True)

    def publish(self, name: str, content: bytes) -> None:
        draft = Path(self.namespace.direct_url, f".{id(self)}-{name}")
        draft.write_bytes(content)
        draft.replace(Path(self.name, name))
