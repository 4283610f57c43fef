"""The methods that are compared, and the cases on which each table compares them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from mvrag.store import Result
from mvrag.store.records import Method

MAIN = "main"
"""The group of the methods in Tables 1 and 3. Every other group is the study of that name."""
TRIVIAL = ("mean_view", "flat_grey")
UNTUNED = "untuned"
CONTROLS = (UNTUNED, "text_only", "wrong_references", *TRIVIAL)
DESCRIPTIONS = {
    "mvrag": "The model, with the retrieved references",
    UNTUNED: "The starting checkpoint, with the same references",
    "text_only": "The base model, without retrieval (the paper's MVDream row)",
    "wrong_references": "The model, with other concepts' photos as references",
    "mean_view": "The mean of the training views",
    "flat_grey": "A flat grey picture",
    "imagedream_p": "ImageDream-P on each reference in turn, best of them",
    "imagedream_l": "ImageDream-L on each reference in turn, best of them",
    "mvdreambooth": "The base model, tuned on the references",
    "no_2d_mode": "Trained without 2D mode",
    "no_3d_mode": "Trained without 3D mode",
    "no_augmentation": "Trained on plain renders as references",
    "low_variance": "The most alike of the relevant photos",
    "moderate_variance": "As many of the best-ranked photos",
    "high_variance": "The least alike of the relevant photos",
}


def described(name: str, group: str = MAIN, about: str = "", value: float | None = None) -> dict[str, Method]:
    return {name: {"group": group, "about": about or DESCRIPTIONS[name], "value": value}}


def compared_cases(methods: Mapping[str, Method], rows: Iterable[Result]) -> dict[str, dict[str, list[str]]]:
    """Group → method → cases. Within a study all methods get the same cases, so that their means can be compared."""
    cases: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        cases[row["method"]].add(row["case"])
    groups: dict[str, list[str]] = defaultdict(list)
    for name, method in methods.items():
        if cases[name]:
            groups[method["group"]].append(name)
    compared = {MAIN: {name: sorted(cases[name]) for name in groups.pop(MAIN, [])}}
    for group, names in groups.items():
        common = sorted(set.intersection(*(cases[name] for name in names)))
        start = [UNTUNED] if group == "training" else []
        compared[group] = {name: common for name in ("mvrag", *names, *start, "text_only", *TRIVIAL) if cases[name]}
    return compared
