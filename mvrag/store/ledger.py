"""A large stage's records in one file. Opening each item's own record takes minutes on a cold or remote disk."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress

from mvrag.store.records import Facts
from mvrag.store.workspace import Workspace, atomic_text

FOLDER = "ledgers"
MIN_RECORDS = 1000


class Ledger:
    """A record holds for as long as no item has entered or left its bucket, the folder above the item's own."""

    def __init__(self, workspace: Workspace, stage: str, settings_digest: str) -> None:
        self._path = workspace.root / FOLDER / f"{stage}-{settings_digest}.json"
        self._stage = workspace.store / stage

    def read(self) -> dict[str, Facts]:
        with suppress(FileNotFoundError, ValueError):
            stamps, records = json.loads(self._path.read_bytes())
            unchanged = {bucket for bucket, _ in self._stamps().items() & stamps.items()}
            return {key: record for key, record in records.items() if key.split("/")[1] in unchanged}
        return {}

    def write(self, records: Mapping[str, Facts]) -> None:
        if len(records) >= MIN_RECORDS:
            with atomic_text(self._path) as file:
                file.write(json.dumps([self._stamps(), records]))

    def _stamps(self) -> dict[str, int]:
        with os.scandir(self._stage) as buckets:
            return {bucket.name: bucket.stat().st_ctime_ns for bucket in buckets}


def forget_ledgers(workspace: Workspace) -> None:
    shutil.rmtree(workspace.root / FOLDER, ignore_errors=True)
