"""Each method's four views of each benchmark case."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import mvrag_model
from mvrag.benchmark.cases import HeldOut
from mvrag.benchmark.view_folders import import_method, method_name
from mvrag.common import MVRAGError, digest, shown_name
from mvrag.config import Config
from mvrag.evaluation.freshness import made_from
from mvrag.evaluation.methods.ablations import Variant, inference_variants
from mvrag.evaluation.methods.dreambooth import DreamBooth
from mvrag.evaluation.methods.generators import Generator, Trial, labelled, mean_view
from mvrag.evaluation.methods.imagedream import ImageDream
from mvrag.evaluation.methods.names import DESCRIPTIONS, UNTUNED, described
from mvrag.evaluation.methods.references import find_candidates
from mvrag.evaluation.pictures import embed, ground_truth, keys_of, views_of
from mvrag.models.availability import Availability
from mvrag.models.encoders import DINOv2
from mvrag.models.files import PIPELINE_FILES
from mvrag.store import Case, Checkpoint, Item, Manifest, Photo, Render, Result, Store, Summary
from mvrag.store.needs import Cost, Model, Needs, Survey, Work
from mvrag.store.promoted import is_untuned
from mvrag.store.records import Method
from mvrag.store.workspace import model_source
from mvrag.training.stages import is_toy_sized

MEAN_OF = 500


@dataclass
class Comparison:
    """Collects the rows of the methods, and says why any is missing."""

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

    def add_trivial(self, cases: Sequence[Item[Case]] | None = None) -> None:
        cases = self.benchmark.items if cases is None else cases
        renders: Manifest[Render] = self.store.read("renders", if_any=True)
        held_out = HeldOut.of(self.benchmark)
        shuffled = sorted(renders.items, key=lambda item: digest(item.id))
        trained_on = (item for item in shuffled if not held_out.has(item.facts["caption"], item.facts["content"]))
        sample = list(islice(trained_on, MEAN_OF))
        for name, items in {"mean_view": sample, "flat_grey": []}.items():
            if items or name == "flat_grey":
                views = mean_view(self.store, items, self.config.render.size)
                self.add(described(name), [labelled(views, Trial(name, case)) for case in cases])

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
        truths = ground_truth(self.store, self.config, contested)
        truth = {name: one.photos or one.views for name, one in truths.items()}
        pictures = [picture for group in (*views.values(), *truth.values()) for picture in group]
        vectors = embed(self.store, DINOv2(self.config.evaluation.dinov2_model), pictures)

        def likeness(row: Item[Result]) -> float:
            ours, theirs = (vectors.of(keys_of(group)) for group in (views[row.key], truth[row.facts["case"]]))
            return float((ours @ theirs.T).mean())

        best = {name: max(usable[name], key=likeness) for name in truth}
        chosen = {name: best.get(name) or (rows or by_case[name])[0] for name, rows in usable.items()}
        return [row.with_facts({"attempts": len(usable[name])}) for name, row in chosen.items()]


def studied_first(cases: Sequence[Item[Case]], has_references: Callable[[str], bool]) -> list[Item[Case]]:
    """The order in which cases are taken where only some are: for the studies, and for reconstruction."""
    return sorted(cases, key=lambda case: (not has_references(case.id), digest(case.id)))


@dataclass
class Generations:
    store: Store
    config: Config

    def __post_init__(self) -> None:
        self.benchmark: Manifest[Case] = self.store.read("benchmark")
        self.found = find_candidates(self.store, self.config, self.store.read("bm25_index"), self.benchmark)

    def references(self, case: Item[Case]) -> list[Photo]:
        return self.found.relevant[case.id][: self.config.retrieval.references]

    def trials(self, method: str, cases: Sequence[Item[Case]]) -> list[Trial]:
        return [Trial(method, case, self.references(case), self.config.generation.alpha) for case in cases]

    @cached_property
    def studied(self) -> list[Item[Case]]:
        able = [case for case in self.benchmark.items if self.references(case)]
        # The studies choose among many photos, and an object has only two or three other views.
        cases = studied_first([case for case in able if case.id not in self.found.from_views] or able, lambda _: True)
        splits = ([case for case in cases if case.facts["split"] == split] for split in ("unseen", "known"))
        return [case for split in splits for case in split[: self.config.evaluation.study_cases]]

    def generator(self, kind: type[Generator], model: Item[Checkpoint]) -> Generator:
        workspace, adapter = self.store.workspace, model.facts.get("adapter")
        source = model_source(workspace, model)
        return kind(workspace.root, self.config, source, model.key, adapter=adapter, is_base=is_untuned(model))

    def sample(
        self, model: Item[Checkpoint], base: Item[Checkpoint], trials: Sequence[Trial]
    ) -> dict[str, list[Item[Result]]]:
        """Rows by method. Without references a model is its base, so those results outlive a retraining."""
        tuned = [trial for trial in trials if trial.references and trial.method != UNTUNED]
        untuned = [trial for trial in trials if trial.references and trial.method == UNTUNED]
        without = [trial._replace(alpha=None) for trial in trials if not trial.references]
        rows = defaultdict(list)
        for source, planned in ((model, tuned), (base, untuned + without)):
            for row in self.generator(Generator, source).run(self.store, planned):
                rows[row.facts["method"]].append(row)
        return rows

    def _beside_controls(
        self,
        model: Item[Checkpoint],
        base: Item[Checkpoint],
        cases: Sequence[Item[Case]],
        more: Iterable[Variant] = (),
    ) -> Comparison:
        misled = self.trials("wrong_references", [case for case in cases if case.facts["split"] == "unseen"])
        wrong = [one._replace(references=self.found.unrelated[one.case.id][: len(one.references)]) for one in misled]
        variants = [
            (described("mvrag"), self.trials("mvrag", cases)),
            (described(UNTUNED), self.trials(UNTUNED, cases) if model is not base else "A given checkpoint has none."),
            (described("text_only"), [Trial("text_only", case) for case in cases]),
            (described("wrong_references"), [one for one in wrong if one.references] or "No case has references."),
            *more,
        ]
        planned = [trial for _, trials in variants if not isinstance(trials, str) for trial in trials]
        rows = self.sample(model, base, planned)
        comparison = Comparison(self.store, self.config, self.benchmark)
        for method, trials in variants:
            comparison.add(method, trials if isinstance(trials, str) else rows[trials[0].method])
        return comparison

    def defaults(
        self, model: Item[Checkpoint], base: Item[Checkpoint], cases: Sequence[Item[Case]]
    ) -> Manifest[Result]:
        """The model and every control, without the studies."""
        comparison = self._beside_controls(model, base, cases)
        comparison.add_trivial(cases)
        return Manifest(comparison.rows, {"methods": comparison.methods})

    def compare(self) -> Manifest[Result]:
        config, cases = self.config, self.benchmark.items
        model, base = self._models()
        unseen = [case for case in self.studied if case.facts["split"] == "unseen"]
        variants = inference_variants(self.store, config, self.found, self.studied)
        comparison = self._beside_controls(model, base, cases, variants)
        for run in self.store.read("ablation_runs").rows:
            made = self.sample(run, base, self.trials(run.id, unseen))[run.id] if run.usable else run.reason
            comparison.add(described(run.id, "training"), made or "No case has references.")
        if config.evaluation.runs("imagedream"):
            self._imagedream(comparison, "imagedream_p", "pixel")
            self._imagedream(comparison, "imagedream_l", "local")
        if config.evaluation.runs("dreambooth"):
            self._dreambooth(comparison, base)
        for folder in config.evaluation.views:
            comparison.add_folder(folder)
        comparison.add_trivial()
        trained = {} if config.evaluation.checkpoint else {"training_run": Manifest([model])}
        summary = Summary(
            methods=comparison.methods,
            model={"name": model.facts.get("name", "The training run"), "revision": model.key.rpartition("/")[2]},
            text_only_fallbacks=sum(not self.references(case) for case in cases),
            withheld_photos=self.found.withheld,
            from_views=sorted(self.found.from_views),
        )
        return Manifest(comparison.rows, summary | made_from(benchmark=self.benchmark, **trained))

    def _models(self) -> tuple[Item[Checkpoint], Item[Checkpoint]]:
        """The model under test, and its base."""
        if not (source := self.config.evaluation.checkpoint):
            return self.store.read("training_run").items[0], self.store.read("base_model").items[0]
        revision = mvrag_model.model_revision(source)
        given = Item("model", revision, "reused", Checkpoint(model=source, name=shown_name(source)))
        return given, given

    def _imagedream(self, comparison: Comparison, name: str, controller: Literal["pixel", "local"]) -> None:
        settings, setting = self.config.evaluation, f"{controller}_model"
        if not (source := getattr(settings.imagedream, setting)):
            return comparison.add(described(name), f"evaluation.imagedream.{setting} is not set.")
        availability, cutting = Availability(self.store, self.config), settings.segmentation
        segmenters = [cutting.detector, cutting.segmenter] if settings.imagedream.segment else []

        def load() -> ImageDream:
            revision = mvrag_model.model_revision(source)
            generator = ImageDream(self.store.workspace.root, self.config, source, revision, controller)
            availability.confirm(generator.identity(), generator.loaded)
            return generator

        if (generator := availability.attempt(name, [source, *segmenters], load)) is None:
            return comparison.add(described(name), availability.reasons[name])
        trials = [Trial(name, case, [photo]) for case in self.studied for photo in self.references(case)]
        rows = comparison.best_of(generator.run(self.store, trials))
        about = DESCRIPTIONS[name] + ("" if settings.imagedream.segment else ", on whole photos")
        if any(row.facts.get("toy") for row in rows):
            about += ". A toy model stands in for ImageDream's weights"
        method = described(name, about=about)[name] | {"model": source, "revision": generator.revision}
        return comparison.add({name: method}, rows or "No case has references.")

    def _dreambooth(self, comparison: Comparison, base: Item[Checkpoint]) -> None:
        about = f"{DESCRIPTIONS['mvdreambooth']} for {self.config.evaluation.dreambooth.steps} steps"
        trials = [Trial("mvdreambooth", case, self.references(case)) for case in self.studied]
        rows = self.generator(DreamBooth, base).run(self.store, trials)
        comparison.add(described("mvdreambooth", about=about), rows or "No case has references.")


def generation_needs(config: Config, survey: Survey) -> Needs:
    runs, toy = config.evaluation.runs, is_toy_sized(config)
    methods = 4 + 5 * sum(map(runs, ("imagedream", "training", "reference_count", "noise", "variance", "alpha")))
    seconds = methods * (0.7 if toy else 2) + runs("dreambooth") * (20 if toy else 170)
    yield Work(Generator.stage, survey.size("benchmark").rows, Cost(disk=0.6 * methods, serial=seconds), "case")
    if config.evaluation.checkpoint:
        yield Model("evaluation.checkpoint", config.evaluation.checkpoint, files=PIPELINE_FILES)


def generate_all(store: Store, config: Config) -> Manifest[Result]:
    return Generations(store, config).compare()
