"""Scores of each generation against its case's true views, held-out photos and prompt."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mvrag.common.images import read_rgba
from mvrag.config import Config
from mvrag.evaluation.methods.generators import mean_view
from mvrag.evaluation.methods.names import TRIVIAL, compared_cases
from mvrag.evaluation.pictures import (
    Picture,
    Truth,
    Vectors,
    embed,
    ground_truth,
    keys_of,
    novel_views_of,
    views_of,
)
from mvrag.evaluation.scoring.metrics import PHOTO_SCALE, RERENDERED, TEXT_SCALE, load_lpips, pixel_scores
from mvrag.evaluation.scoring.networks import ScoringModels
from mvrag.evaluation.scoring.set_scores import score_sets
from mvrag.store import Facts, Job, Manifest, Store, Task

READ_TEXT = ("clip", "siglip")


class _Sample(NamedTuple):
    prompt: str
    views: list[Picture]
    novel: list[Picture]
    truth: Truth

    def content(self) -> list[Any]:
        return [self.prompt, *map(keys_of, (self.views, self.novel, *self.truth))]

    def needed_by(self, model: str) -> list[Picture]:
        """Only what some score of that model reads."""
        to_photos = [*self.views, *self.novel, *self.truth.photos] if self.truth.photos and model != "siglip" else []
        to_views = [*self.views, *self.truth.views] if self.truth.views and model == "dinov2" else []
        return to_photos + to_views + (self.views if model in READ_TEXT else [])


@dataclass
class _Score(Task):
    root: Path
    models: ScoringModels
    vectors: dict[str, Vectors]
    stage = "eval_scores"
    runs_on = "one_process"

    def settings_key(self) -> Facts:
        return {name: model["revision"] for name, model in self.models.used.items() if name != "inception"}

    @cached_property
    def lpips(self) -> Any:
        return self.models.alexnet and load_lpips(self.models.alexnet)

    def compute(self, source: _Sample, out: Path) -> Facts:
        truth, scores = source.truth, {}

        def cosines(model: str, ours: list[Picture], theirs: list[str]) -> np.ndarray:
            return self.vectors[model].of(keys_of(ours)) @ self.vectors[model].of(theirs).T

        for model in ("clip", "dinov2", "ir"):
            for suffix, pictures in (("", source.views), (RERENDERED, source.novel)):
                if model in self.vectors and pictures and truth.photos:
                    scores[model + suffix] = PHOTO_SCALE * cosines(model, pictures, keys_of(truth.photos)).mean()
        if truth.views:
            pairs = ([read_rgba(self.root / str(one.place)) for one in four] for four in (source.views, truth.views))
            scores |= pixel_scores(next(pairs), next(pairs), self.lpips)
            scores["dinov2_views"] = (
                PHOTO_SCALE * cosines("dinov2", source.views, keys_of(truth.views)).diagonal().mean()
            )
        for model in READ_TEXT:
            if model in self.vectors:
                scores[f"{model}_text"] = TEXT_SCALE * cosines(model, source.views, [source.prompt]).clip(min=0).mean()
        return {"scores": {name: float(value) for name, value in scores.items()}}


def _novel_views(
    store: Store, config: Config, generations: Manifest, built: Manifest
) -> dict[tuple[str, str], list[Picture]]:
    if not built.rows:
        return {}
    # Views that yield no object count as an empty scene. Leaving them out would reward the worst failures.
    empty = views_of(store, mean_view(store, [], config.render.size).key)
    novel = {
        (row.facts["method"], row.facts["case"]): novel_views_of(store, row.key) if row.usable else empty
        for row in built.rows
        if row.state != "failed"
    }
    cases = {case for _, case in novel}
    # A trivial baseline has no shape, and shows its own views from every side.
    return novel | {
        (row.facts["method"], row.facts["case"]): views_of(store, row.key)
        for row in generations.items
        if row.facts["method"] in TRIVIAL and row.facts["case"] in cases
    }


def score_generations(
    store: Store, config: Config, benchmark: Manifest, generations: Manifest, reconstructions: Manifest
) -> Manifest:
    """A row for each generation, whose `scores` are by metric. FID and IS, which score sets, are in the facts."""
    cases, made = {case.id: case.facts for case in benchmark.items}, generations.items
    named = [(item.facts["method"], item.facts["case"]) for item in made]
    scored = {case for _, case in named}
    truths = ground_truth(store, config, [case for case in benchmark.items if case.id in scored])
    novel = _novel_views(store, config, generations, reconstructions)
    samples = {
        (method, case): _Sample(
            cases[case]["caption"], views_of(store, item.key), novel.get((method, case), []), truths[case]
        )
        for item, (method, case) in zip(made, named, strict=True)
    }
    models = ScoringModels.find(store, config)
    vectors = {
        name: embed(
            store,
            encoder,
            (picture for sample in samples.values() for picture in sample.needed_by(name)),
            (sample.prompt for sample in samples.values() if name in READ_TEXT),
        )
        for name, encoder in models.encoders.items()
    }
    jobs = (Job(item.id, sample.content(), sample) for item, sample in zip(made, samples.values(), strict=True))
    rows = [
        row.with_facts(method=method, case=case, split=cases[case]["split"])
        for row, (method, case) in zip(
            store.map(_Score(store.workspace.root, models, vectors), jobs), named, strict=True
        )
    ]
    sets: Facts = {}
    if "inception" in vectors:
        with_photos = [row.facts for row in rows if row.facts["split"] == "unseen" and truths[row.facts["case"]].photos]
        keys = {
            name: [keys_of(group) for group in (one.views, one.novel, one.truth.photos)]
            for name, one in samples.items()
        }
        groups = compared_cases(generations.facts["methods"], with_photos)
        sets = score_sets(store, vectors["inception"], models.used["inception"]["revision"], groups, keys)
    whole = sum(not isinstance(photo.place, str) for truth in truths.values() for photo in truth.photos)
    return Manifest(rows, {"models": models.used, "not_computed": models.missing, "sets": sets, "whole_photos": whole})
