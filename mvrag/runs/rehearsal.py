"""Assets' own code on a read-only work folder, where the store stops it at the first item that it lacks."""

from collections.abc import Mapping
from pathlib import Path

from mvrag.config import Config
from mvrag.runs.steps import Step
from mvrag.store import Manifest, Workspace
from mvrag.store.cache import NotStored
from mvrag.store.workspace import MARKER, default_workdir


class Rehearsal(Workspace):
    """May not exist yet. It keeps the manifests of the rehearsal in memory."""

    read_only = True

    def __init__(self, root: Path | None) -> None:
        root = root or default_workdir()
        self.manifests: dict[str, Manifest] = {}
        if (root.expanduser() / MARKER).exists():
            super().__init__(root)
        else:
            self.root = root.expanduser().resolve()
            self.store, self.touched = self.root / "store", set()

    def read_manifest(self, asset: str) -> Manifest:
        return self.manifests.get(asset) or super().read_manifest(asset)


def has_work(config: Config, steps: Mapping[str, Step], workspace: Workspace) -> bool:
    """Whether any of the steps, which are in order, lacks an item."""
    rehearsal = Rehearsal(workspace.root).of_experiment(workspace.experiment)
    try:
        for name, step in steps.items():
            rehearsal.manifests[name] = step.build(config, rehearsal)
    except NotStored:
        return True
    return False
