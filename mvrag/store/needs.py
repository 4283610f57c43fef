"""What a stage declares ahead of a run. The dry run and the check before a run only add these up."""

import os
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from mvrag.store.cache import Store
from mvrag.store.workspace import Workspace


class Cost(NamedTuple):
    """Of one item, in megabytes and seconds."""

    download: float = 0
    disk: float = 0
    cpu: float = 0
    """Spread over the workers."""
    serial: float = 0
    """On one GPU, or for a toy-sized model on the CPU."""
    requests: float = 0

    def times(self, count: float) -> Cost:
        return Cost(*(part * count for part in self))


class Work(NamedTuple):
    stage: str
    total: int
    cost: Cost
    unit: Literal["object", "class", "case", "model"] | None = None
    """One more of these upstream costs one more item here. Any other change may make the stage start again,
    except for a given model, which depends on nothing."""
    batch: int = 1
    """Items that are stored together."""
    known: bool = False
    """Whether the total and the size are the data set's own figures. A guess never stops a run."""


class Model(NamedTuple):
    setting: str
    source: str
    optional: bool = False
    files: tuple[str, ...] = ()
    """Patterns that its folder or repository must each have a file for. `a|b` takes either."""


class Program(NamedTuple):
    name: str
    megabytes: float
    """Still to download."""


class Credential(NamedTuple):
    name: str
    purpose: str
    remedy: str = "Set it in the environment."
    found: bool = False
    """For one that can be given in another way than as the variable `name`."""

    @property
    def present(self) -> bool:
        return self.found or bool(os.environ.get(self.name))


class EarlyCheck(NamedTuple):
    """A small part of a late stage's work that a real run does first, so that it does not fail hours in."""

    name: str
    check: Callable[[Store], object]


class Choice(NamedTuple):
    setting: str
    part: str


class Size(NamedTuple):
    """The rows that an asset will have, for the estimates of those after it."""

    rows: int
    groups: int = 0


Needs = Iterable[Work | Model | Program | Credential | EarlyCheck | Choice | Size]


class Survey:
    """What is known so far of a run that has not started."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.sizes: dict[str, Size] = {}
        self._found: dict[Any, Any] = {}

    def size(self, asset: str) -> Size:
        """An asset that is not part of the run stays as it is."""
        if asset not in self.sizes:
            counts = self.workspace.header(asset).get("counts", {})
            self.sizes[asset] = Size(counts.get("computed", 0) + counts.get("reused", 0))
        return self.sizes[asset]

    def once[Found](self, find: Callable[..., Found], *arguments: Any) -> Found:
        """Two assets may list one folder."""
        if (find, arguments) not in self._found:
            self._found[find, arguments] = find(*arguments)
        return self._found[find, arguments]

    def remaining(self, work: Work) -> int:
        """Counts what is stored under any settings, so it never overstates."""
        stored = sum(len(os.listdir(folder)) for folder in self.workspace.store.glob(f"{work.stage}/??"))  # noqa: PTH208
        return max(0, work.total - work.batch * stored)
