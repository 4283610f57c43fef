"""Each method's four views of each benchmark case. A row's facts name its `case`, `method` and `references`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import mvrag_model
from mvrag.benchmark.cases import HeldOut
from mvrag.benchmark.view_folders import import_method, method_name
from mvrag.common.errors import MVRAGError
from mvrag.common.seeds import digest
from mvrag.config import Config
from mvrag.evaluation.methods.ablations import inference_variants
from mvrag.evaluation.methods.dreambooth import DreamBooth
from mvrag.evaluation.methods.generators import FromOneImage, Ours, Personalized, Plan, labelled, mean_view
from mvrag.evaluation.methods.imagedream import ImageDream
from mvrag.evaluation.methods.names import DESCRIPTIONS, described
from mvrag.evaluation.methods.references import find_candidates
from mvrag.evaluation.pictures import embed, ground_truth, keys_of, views_of
from mvrag.models.availability import Availability
from mvrag.models.encoders import DINOv2
from mvrag.store import Facts, Item, Manifest, Store
from mvrag.store.cache import if_materialized
from mvrag.store.workspace import model_source

MEAN_OF = 500
Read = Callable[[str], Manifest]


def studied_first(cases: Sequence[Item], has_references: Callable[[str], bool]) -> list[Item]:
    """The order in which cases are taken where only some are: for the studies, and for reconstruction."""
    return sorted(cases, key=lambda case: (not has_references(case.id), digest(case.id)))


@dataclass
class Comparison:
    """Collects the rows of the methods, and says why any is missing."""

    store: Store
    config: Config
    benchmark: Manifest
    rows: list[Item] = field(default_factory=list)
    methods: dict[str, Facts] = field(default_factory=dict)

    def add(self, method: dict[str, Facts], rows: Sequence[Item] | str, **facts: object) -> None:
        """`rows` may be the reason why there are none."""
        not_run = rows if isinstance(rows, str) else None
        self.methods |= {name: about | facts | {"not_run": not_run} for name, about in method.items()}
        self.rows += [] if isinstance(rows, str) else rows

    def add_trivial(self, renders: Manifest) -> None:
        held_out = HeldOut.of(self.benchmark)
        trained_on = [item for item in renders.items if not held_out.has(item.facts["caption"], item.facts["content"])]
        sample = sorted(trained_on, key=lambda item: digest(item.id))[:MEAN_OF]
        for name, items in {"mean_view": sample, "flat_grey": []}.items():
            if items or name == "flat_grey":
                views = mean_view(self.store, items, self.config.render.size)
                self.add(described(name), [labelled(views, Plan(name, case)) for case in self.benchmark.items])

    def add_folder(self, folder: Path) -> None:
        name = method_name(folder)
        if name in self.methods:
            raise MVRAGError(f"{folder} would be the method {name}, which there is already. Rename the folder.")
        found = import_method(self.store, folder, self.benchmark, self.config.generation.elevation)
        rows = [replace(row, id=f"{name}: {row.id}").with_facts(method=name, references=[]) for row in found]
        self.add(described(name, about=f"The views in {folder.name}"), self.best_of(rows))

    def best_of(self, attempts: Sequence[Item]) -> list[Item]:
        """Of a case's attempts, the one that DINOv2 finds closest to what it is scored against, as in section 4."""
        by_case: dict[str, list[Item]] = defaultdict(list)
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

        def likeness(row: Item) -> float:
            ours, theirs = (vectors.of(keys_of(group)) for group in (views[row.key], truth[row.facts["case"]]))
            return float((ours @ theirs.T).mean())

        return [
            (max(rows, key=likeness) if name in truth else (rows or by_case[name])[0]).with_facts(attempts=len(rows))
            for name, rows in usable.items()
        ]

    def manifest(self, **facts: object) -> Manifest:
        return Manifest(self.rows, {"methods": self.methods, **facts})


@dataclass
class Generations:
    store: Store
    config: Config
    read: Read

    def __post_init__(self) -> None:
        self.benchmark = self.read("benchmark")
        self.found = find_candidates(self.store, self.config, self.read("bm25_index"), self.benchmark)

    def references(self, case: Item) -> list[Facts]:
        return self.found.relevant[case.id][: self.config.retrieval.references]

    def plans(self, method: str, cases: Sequence[Item]) -> list[Plan]:
        return [Plan(method, case, self.references(case), self.config.generation.alpha) for case in cases]

    @cached_property
    def studied(self) -> list[Item]:
        cases = studied_first([case for case in self.benchmark.items if self.references(case)], lambda _: True)
        splits = ([case for case in cases if case.facts["split"] == split] for split in ("unseen", "known"))
        return [case for split in splits for case in split[: self.config.evaluation.study_cases]]

    def generator(self, model: Item) -> Ours:
        workspace = self.store.workspace
        return Ours(workspace.root, self.config.generation, model_source(workspace, model), model.key)

    def sample(self, model: Item, base: Item, plans: Sequence[Plan]) -> dict[str, list[Item]]:
        """Rows by method. Without references a model is its base, so those results outlive a retraining."""
        with_photos = [plan for plan in plans if plan.references]
        without = [plan._replace(alpha=None) for plan in plans if not plan.references]
        rows = defaultdict(list)
        for source, planned in ((model, with_photos), (base, without)):
            for row in self.generator(source).run(self.store, self.config.seed, planned):
                rows[row.facts["method"]].append(row)
        return rows

    def compare(self) -> Manifest:
        config, cases = self.config, self.benchmark.items
        model, base = self._models()
        unseen = [case for case in self.studied if case.facts["split"] == "unseen"]
        wrong = [
            plan._replace(references=self.found.unrelated[plan.case.id][: len(plan.references)])
            for plan in self.plans("wrong_references", [case for case in cases if case.facts["split"] == "unseen"])
        ]
        variants = [
            (described("mvrag"), self.plans("mvrag", cases)),
            (described("text_only"), [Plan("text_only", case) for case in cases]),
            (described("wrong_references"), [plan for plan in wrong if plan.references] or "No case has references."),
            *inference_variants(self.store, config, self.found, self.studied),
        ]
        rows = self.sample(model, base, [plan for _, plans in variants if not isinstance(plans, str) for plan in plans])
        comparison = Comparison(self.store, config, self.benchmark)
        for method, plans in variants:
            comparison.add(method, plans if isinstance(plans, str) else rows[plans[0].method])
        for run in self.read("ablation_runs").rows:
            made = self.sample(run, base, self.plans(run.id, unseen))[run.id] if run.usable else run.reason
            comparison.add(described(run.id, "training"), made or "No case has references.")
        if config.evaluation.runs("imagedream"):
            self._imagedream(comparison, "imagedream_p", "pixel")
            self._imagedream(comparison, "imagedream_l", "local")
        if config.evaluation.runs("dreambooth"):
            self._dreambooth(comparison, base)
        for folder in config.evaluation.views:
            comparison.add_folder(folder)
        comparison.add_trivial(if_materialized(self.store, "renders"))
        return comparison.manifest(
            model={"name": model.facts.get("name", "The training run"), "revision": model.key.rpartition("/")[2]},
            text_only_fallbacks=sum(not self.references(case) for case in cases),
            withheld_photos=self.found.withheld,
        )

    def _models(self) -> tuple[Item, Item]:
        """The model under test, and its base."""
        if not (source := self.config.evaluation.checkpoint):
            return self.read("training_run").items[0], self.read("base_model").items[0]
        name = Path(source).name if Path(source).is_absolute() else source
        given = Item("model", mvrag_model.model_revision(source), "reused", {"model": source, "name": name})
        return given, given

    def _imagedream(self, comparison: Comparison, name: str, controller: Literal["pixel", "local"]) -> None:
        settings, setting = self.config.evaluation, f"{controller}_model"
        if not (source := getattr(settings.imagedream, setting)):
            return comparison.add(described(name), f"evaluation.imagedream.{setting} is not set.")
        baseline = ImageDream(source, controller, settings.imagedream, settings.segmentation)
        generator = FromOneImage(self.store.workspace.root, self.config.generation, baseline)
        availability = Availability(self.store, self.config)
        segmenters = [settings.segmentation.detector, settings.segmentation.segmenter] * settings.imagedream.segment
        revision = availability.attempt(name, [source, *segmenters], partial(_loads, availability, generator))
        if revision is None:
            return comparison.add(described(name), availability.reasons[name])
        plans = [Plan(name, case, [photo]) for case in self.studied for photo in self.references(case)]
        rows = comparison.best_of(generator.run(self.store, self.config.seed, plans))
        about = DESCRIPTIONS[name] + ("" if settings.imagedream.segment else ", on whole photos")
        if any(row.facts.get("toy") for row in rows):
            about += ". A toy model stands in for ImageDream's weights"
        return comparison.add(
            described(name, about=about), rows or "No case has references.", model=source, revision=revision
        )

    def _dreambooth(self, comparison: Comparison, base: Item) -> None:
        workspace, settings = self.store.workspace, self.config.evaluation.dreambooth
        baseline = DreamBooth(model_source(workspace, base), settings)
        generator = Personalized(workspace.root, self.config.generation, baseline, base.key)
        plans = [Plan("mvdreambooth", case, self.references(case)) for case in self.studied]
        method = described("mvdreambooth", about=f"{DESCRIPTIONS['mvdreambooth']} for {settings.steps} steps")
        comparison.add(method, generator.run(self.store, self.config.seed, plans) or "No case has references.")


def _loads(availability: Availability, generator: FromOneImage) -> str:
    availability.confirm(generator.settings_key()[:-1], generator.loaded)
    return mvrag_model.model_revision(generator.baseline.source)
