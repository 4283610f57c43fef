"""A row of a list on its way to an asset."""

from dataclasses import dataclass, field
from pathlib import Path

from mvrag.generation.lists.folders import Edition
from mvrag.generation.results import RecordedGeneration, reference_name
from mvrag.sources.product_lists import Product
from mvrag.store import Photo
from mvrag.store.manifest import State


@dataclass
class ListRow:
    product: Product
    state: State | None = None
    """None while it waits."""
    problem: str = ""
    doubts: list[str] = field(default_factory=list)
    references: list[Photo] = field(default_factory=list)
    seed: int | None = None
    views_key: str = ""
    folder: Path = Path()
    edition: Edition | None = None
    """That of its folder, once it is up to date."""

    def fail(self, state: State, problem: object) -> None:
        self.state, self.problem = state, str(problem)

    def finish(self, state: State, *, meshes: bool) -> None:
        self.state, self.edition = state, Edition.read(self.folder)
        assert self.edition
        self.doubts += self.edition.doubts
        if self.references and not (self.folder / reference_name(0)).exists():
            self.doubts.append("Made from the name alone, since the served model has no adapter to read photos with.")
        if meshes and self.edition.no_shape:
            self.fail("rejected", self.edition.no_shape)

    def generation(self, like: RecordedGeneration) -> RecordedGeneration:
        return like.changed(prompt=self.product.name, references=self.references, seed=self.seed)
