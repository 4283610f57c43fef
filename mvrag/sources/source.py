"""The base of every source of objects or photos."""

from dataclasses import dataclass
from typing import Generic

from mvrag.config import Config
from mvrag.store import Item, Manifest, Needs, Store, Survey
from mvrag.store.manifest import Record
from mvrag.store.parts import Part


@dataclass
class Source(Generic[Record], Part):
    config: Config
    name = ""
    """For the manifest and the report."""

    def needs(self, survey: Survey) -> Needs:
        """Its size, work, models and credentials, from the settings and names of files. A bad folder raises here."""
        raise NotImplementedError

    def load(self, store: Store) -> list[Item[Record]]:
        raise NotImplementedError

    def manifest(self, store: Store, asset: str) -> Manifest[Record]:
        return Manifest(self.load(store), {"source": self.name})
