"""The ablations: the trainings of Table 5, and the references and weights of Figure 8 and appendix A.2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mvrag.config import Config
from mvrag.curation.retrieval_views import sample_megabytes, simulate_retrievals
from mvrag.curation.shards import pack_objects
from mvrag.evaluation.methods.generators import Trial
from mvrag.evaluation.methods.names import described
from mvrag.evaluation.methods.references import Candidates, by_variance
from mvrag.evaluation.pictures import embed, photos_of
from mvrag.models.encoders import DINOv2
from mvrag.rendering.stage import render_cost
from mvrag.store import Case, Checkpoint, Item, Manifest, Needs, Store, Survey, rejection
from mvrag.store.records import Method
from mvrag.training.stages import train, training_needs

TRAININGS = ("no_2d_mode", "no_3d_mode", "no_augmentation")
Variant = tuple[dict[str, Method], list[Trial] | str]
"""A method's description, with its trials or the reason why it has none."""


def ablation_needs(config: Config, survey: Survey) -> Needs:
    if config.evaluation.runs("training") and not config.evaluation.checkpoint:
        [training] = training_needs(config, survey)
        # `no_augmentation` has views and shards of its own.
        each_object = 2 * sample_megabytes(config) + render_cost(config.render).disk
        disk = training.cost.disk + each_object * survey.size("aesthetic_subset").rows / len(TRAININGS)
        yield training._replace(total=len(TRAININGS), cost=training.cost._replace(disk=disk))


def train_ablations(store: Store, config: Config) -> Manifest[Checkpoint]:
    """A trained model for each part of the recipe that is left out. A rejected row says why there is none."""
    if not config.evaluation.runs("training"):
        return Manifest([])
    if config.evaluation.checkpoint:
        return Manifest([rejection(name, "A given checkpoint has no training run to vary.") for name in TRAININGS])
    read = store.read
    objects, classes = read("multiview_shards"), read("class_shards")
    # As many steps as the run itself took, however long a pass would be without one of the modes.
    training = replace(config.training, steps=read("training_run").items[0].facts["steps"])

    def trained(name: str, shards: Manifest, **changes: Any) -> Item:
        changed = config.changed(training=replace(training, **changes))
        return replace(train(store, changed, read("base_model"), shards, classes).rows[0], id=name)

    if training.use_2d_mode and training.use_3d_mode and classes.items:
        rows = [trained("no_2d_mode", objects, use_2d_mode=False), trained("no_3d_mode", objects, use_3d_mode=False)]
    else:
        rows = [rejection(name, "The training run itself has only one mode.") for name in TRAININGS[:2]]
    if not (config.augment.enabled and training.use_3d_mode):
        return Manifest([*rows, rejection("no_augmentation", "The training run itself has no augmented references.")])
    plain = config.changed(augment=replace(config.augment, enabled=False))
    views = simulate_retrievals(store, plain, read("aesthetic_subset"))
    return Manifest([*rows, trained("no_augmentation", pack_objects(store, plain, views, read("benchmark")))])


def inference_variants(
    store: Store, config: Config, found: Candidates, studied: Sequence[Item[Case]]
) -> Iterator[Variant]:
    """The ablations that change only what the model is given. Each case of `studied` has references."""
    settings, usual, alpha = config.evaluation, config.retrieval.references, config.generation.alpha
    unseen = [case for case in studied if case.facts["split"] == "unseen"]

    def having(count: int, unrelated: int = 0) -> list[Item[Case]]:
        """No cases rather than a few, since a study compares its methods on the cases that all of them have."""
        able = [c for c in unseen if len(found.relevant[c.id]) >= count and len(found.unrelated[c.id]) >= unrelated]
        return able if 2 * len(able) >= len(unseen) else []

    for count in sorted(set(settings.reference_counts)) if settings.runs("reference_count") else ():
        name = f"references_{count}"
        trials = [Trial(name, case, found.relevant[case.id][:count], alpha) for case in having(count)]
        about = f"The best {count} of the references"
        yield described(name, "reference_count", about, count), trials or f"Most cases have fewer than {count}."
    for wrong in range(1, usual + 1) if settings.runs("noise") else ():
        name, right = f"noisy_{wrong}", usual - wrong
        pools = ((case, found.relevant[case.id], found.unrelated[case.id]) for case in having(right, wrong))
        trials = [Trial(name, case, good[:right] + bad[:wrong], alpha) for case, good, bad in pools]
        about = f"{wrong} of {usual} references show something else, and no gate stops them"
        yield described(name, "noise", about, wrong), trials or "Most cases have too few photos."
    if settings.runs("variance"):
        yield from _variance(store, config, found, having(3))
    for fixed in sorted(set(settings.fixed_alphas)) if settings.runs("alpha") else ():
        name = f"alpha_{fixed:g}"
        trials = [Trial(name, case, found.relevant[case.id][:usual], fixed) for case in studied]
        yield described(name, "alpha", f"α fixed at {fixed:g}", fixed), trials or "No case has references."


def _variance(store: Store, config: Config, found: Candidates, cases: list[Item[Case]]) -> Iterator[Variant]:
    pools = {case.id: found.relevant[case.id] for case in cases}
    photos = photos_of(store, (photo for pool in pools.values() for photo in pool))
    vectors = embed(store, DINOv2(config.evaluation.dinov2_model), photos)
    for name, alike in (("low_variance", True), ("moderate_variance", None), ("high_variance", False)):
        trials = []
        for case in cases:
            pool = pools[case.id]
            # At most half of the pool, or the three choices would be nearly the same.
            count = max(2, min(config.retrieval.references, len(pool) // 2))
            keys = [photo["key"] for photo in pool]
            rows = range(count) if alike is None else by_variance(vectors.of(keys), count, alike=alike)
            trials.append(Trial(name, case, [pool[row] for row in rows], config.generation.alpha))
        yield described(name, "variance"), trials or "Most cases have fewer than 3 photos to choose from."
