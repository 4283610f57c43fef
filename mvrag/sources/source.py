"""The base of every source of objects or photos."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mvrag.config import Config
from mvrag.sources.ledger import OtherFiles
from mvrag.sources.licences import under_licences
from mvrag.store import Item, Manifest, Needs, Object, Store, Survey
from mvrag.store.parts import Part


@dataclass
class Source[Record: Mapping[str, Any]](Part):
    config: Config
    name = ""
    """For the manifest and the report."""

    def needs(self, survey: Survey) -> Needs:
        """Its size, work, models and credentials, from the settings and names of files. A bad folder raises here."""
        raise NotImplementedError

    def load(self, store: Store) -> list[Item[Record]]:
        raise NotImplementedError

    @cached_property
    def others(self) -> OtherFiles:
        """Where `load` counts the files that get no row."""
        return OtherFiles()

    def manifest(self, store: Store, asset: str) -> Manifest[Record]:
        rows = self.load(store)
        if asset == "objects":
            rows = under_licences(rows, self.config.objects.licences)
        return Manifest(rows, {"source": self.name, **self.others.facts})


def needs_of[Record: Mapping[str, Any]](
    chosen: Callable[[Config], Source[Record]],
) -> Callable[[Config, Survey], Needs]:
    return lambda config, survey: chosen(config).needs(survey)


def stored_object(key: str, name: str) -> Object:
    return {"file": f"store/{key}/{name}", "root": f"store/{key}"}
