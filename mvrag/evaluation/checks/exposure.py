"""Which of today's cases a model has trained on. The benchmark may have been another when it was trained."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mvrag.common import concept_key
from mvrag.store import Case, Item
from mvrag.store.promoted import CREDITS


def trained_cases(model: Path, cases: Sequence[Item[Case]]) -> set[str]:
    """By its credits, which list every sample. What a published model has seen cannot be known."""
    if not (model / CREDITS).is_file():
        return set()
    by_name, by_file = defaultdict(set), defaultdict(set)
    for case in cases:
        for name in (case.id, concept_key(case.facts["caption"])):
            by_name[name].add(case.id)
        photos = case.facts["photos"] + (case.facts["pool"] or [])
        for content in filter(None, [case.facts["object_content"], *(photo["key"] for photo in photos)]):
            by_file[content].add(case.id)
    names: set[str] = set()
    trained: set[str] = set()
    with (model / CREDITS).open("rb") as lines:
        for row in map(json.loads, lines):
            trained.update(by_file.get(row.get("content"), ()))
            # Where a row does not name its concept, its title or its folder does.
            names.update([row["concept"]] if "concept" in row else [row["title"], PurePosixPath(row["id"]).parent.name])
    return trained.union(*(by_name.get(concept_key(name), ()) for name in names))
