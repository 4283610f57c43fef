"""An asset without Dagster around it: what it reads, what it needs, and its work."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from mvrag.config import Config
from mvrag.store import Manifest, Needs, Size, Store, Survey, Workspace
from mvrag.store.upkeep import under_way

PROMOTED = "promoted_model"


class Stage(NamedTuple):
    build: Callable[..., Manifest[Any]]
    """Takes the store and the settings, then by name the manifests that it always reads."""
    needs: Callable[[Config, Survey], Needs] = lambda config, survey: ()


class Step(NamedTuple):
    name: str
    reads: Sequence[str]
    stage: Callable[[], Stage]
    """Imports the work, which loading the definitions must not wait for."""

    @property
    def serves(self) -> bool:
        """Whether it changes what the work folder serves, and so is no part of an experiment."""
        return PROMOTED in (self.name, *self.reads)

    def build(self, config: Config, workspace: Workspace) -> Manifest[Any]:
        store, build = Store(workspace.limited_to({self.name, *self.reads}), config.compute), self.stage().build
        with under_way(workspace, self.name):
            return build(store, config, *map(store.read, list(inspect.signature(build).parameters)[2:]))


def upstream_of(names: Collection[str], steps: Mapping[str, Step]) -> list[str]:
    """What these build on, directly or not, and do not make themselves. Sources come first."""
    order = list(TopologicalSorter({name: step.reads for name, step in steps.items()}).static_order())
    needed = set(names)
    for name in reversed(order):
        # The promoted model is a record. What uses it is not bound to the settings of its evaluation.
        if name in needed and name in steps and (name in names or name != PROMOTED):
            needed.update(steps[name].reads)
    return [name for name in order if name in needed and name not in names]


def survey_needs(config: Config, steps: Mapping[str, Step], survey: Survey) -> dict[str, list[Any]]:
    """Each step's needs, upstream first."""
    needs = {}
    for name in TopologicalSorter({name: step.reads for name, step in steps.items()}).static_order():
        if name in steps:
            needs[name] = list(steps[name].stage().needs(config, survey))
            if sizes := of_kind(Size, needs[name]):
                survey.sizes[name] = Size(*map(sum, zip(*sizes, strict=True)))
    return needs


def of_kind[Found](kind: type[Found], *groups: Iterable[Any]) -> list[Found]:
    return [need for group in groups for need in group if isinstance(need, kind)]
