"""Collects the rows of the methods, and says why any is missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mvrag.benchmark.cases import HeldOut
from mvrag.benchmark.view_folders import import_method, method_name
from mvrag.common import MVRAGError, digest
from mvrag.config import Config
from mvrag.evaluation.methods.generators import Trial, labelled, mean_view
from mvrag.evaluation.methods.names import described
from mvrag.evaluation.pictures import embed, ground_truth, keys_of, views_of
from mvrag.models.encoders import DINOv2
from mvrag.store import Case, Item, Manifest, Render, Result, Store
from mvrag.store.records import Method

MEAN_OF = 500


@dataclass
class Comparison:
    store: Store
    config: Config
    benchmark: Manifest[Case]
    rows: list[Item[Result]] = field(default_factory=list)
    methods: dict[str, Method] = field(default_factory=dict)

    def add(self, method: dict[str, Method], rows: Sequence[Item[Result]] | str) -> None:
        """`rows` may be the reason why there are none."""
        not_run = rows if isinstance(rows, str) else None
        self.methods |= {name: about | {"not_run": not_run} for name, about in method.items()}
        self.rows += [] if isinstance(rows, str) else rows

    def add_trivial(self) -> None:
        renders: Manifest[Render] = self.store.read("renders", if_any=True)
        held_out = HeldOut.of(self.benchmark)
        trained_on = [item for item in renders.items if not held_out.has(item.facts["caption"], item.facts["content"])]
        sample = sorted(trained_on, key=lambda item: digest(item.id))[:MEAN_OF]
        for name, items in {"mean_view": sample, "flat_grey": []}.items():
            if items or name == "flat_grey":
                views = mean_view(self.store, items, self.config.render.size)
                self.add(described(name), [labelled(views, Trial(name, case)) for case in self.benchmark.items])

    def add_folder(self, folder: Path) -> None:
        name = method_name(folder)
        if name in self.methods:
            raise MVRAGError(f"{folder} would be the method {name}, which there is already. Rename the folder.")
        found = import_method(self.store, folder, self.benchmark, self.config.generation.elevation)
        rows = [replace(row, id=f"{name}: {row.id}").with_facts({"method": name, "references": []}) for row in found]
        self.add(described(name, about=f"The views in {folder.name}"), self.best_of(rows))

    def best_of(self, attempts: Sequence[Item[Result]]) -> list[Item[Result]]:
        """Of a case's attempts, the one that DINOv2 finds closest to what it is scored against, as in section 4."""
        by_case: dict[str, list[Item[Result]]] = defaultdict(list)
        for row in attempts:
            by_case[row.facts.get("case", row.id)].append(row)
        usable = {name: [row for row in rows if row.usable] for name, rows in by_case.items()}
        contested = [case for case in self.benchmark.items if len(usable.get(case.id, [])) > 1]
        views = {row.key: views_of(self.store, row.key) for case in contested for row in usable[case.id]}
        truth = {
            name: one.photos or one.views for name, one in ground_truth(self.store, self.config, contested).items()
        }
        pictures = [picture for group in (*views.values(), *truth.values()) for picture in group]
        vectors = embed(self.store, DINOv2(self.config.evaluation.dinov2_model), pictures)

        def likeness(row: Item[Result]) -> float:
            ours, theirs = (vectors.of(keys_of(group)) for group in (views[row.key], truth[row.facts["case"]]))
            return float((ours @ theirs.T).mean())

        return [
            (max(rows, key=likeness) if name in truth else (rows or by_case[name])[0]).with_facts(
                {"attempts": len(rows)}
            )
            for name, rows in usable.items()
        ]
