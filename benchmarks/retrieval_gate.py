"""How often a prompt gets only right photos, and how often one for an absent thing gets none.

python -m benchmarks.retrieval_gate --photos DIR [--photos DIR] --distractors captions.jsonl.gz [--part tuning]
"""

import argparse
import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.evaluation.scoring.retrieval import read_distractors
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.retriever import CANDIDATES, Hit, Retriever
from mvrag.sources.photos.folder import list_photos
from mvrag.store import Photo, Store, Workspace

DATA = Path(__file__).with_name("names")
TOP, SEED = 4, 0


class GateTrial(NamedTuple):
    part: str
    kind: str
    prompt: str
    answerable: bool
    right: bool
    hits: list[Hit]


def _read(name: str) -> dict:
    return yaml.safe_load((DATA / f"{name}.yaml").read_text(encoding="utf-8"))


def corpus(folders: list[Path], distractors: Path, scratch: Path) -> list[Photo]:
    """Each caption's `concept` is the thing that it shows."""
    store = Store(Workspace.create(scratch), ComputeSettings())
    photos = [
        {"caption": photo["caption"], "concept": name.partition("/")[0]}
        for folder in folders
        for name, photo in list_photos(store, folder.resolve()).items()
    ]
    written = [{"caption": text, "concept": thing} for thing, texts in _read("captions").items() for text in texts]
    return [*photos, *written, *read_distractors(distractors)]


def trials(retriever: Retriever) -> Iterator[GateTrial]:
    labels = _read("prompts")

    def shows(photo: Photo, thing: str) -> bool:
        if "concept" in photo or thing not in labels["distractors"]:
            return photo.get("concept") == thing
        return bool(re.search(labels["distractors"][thing], photo["caption"], re.IGNORECASE))

    for group in ("first", "second", "third", "fourth", "fifth", "sixth"):
        for kind, prompts in labels[group].items():
            for prompt, things in prompts.items():
                hits = list(islice(retriever.passing(prompt, CANDIDATES), TOP))
                only_right = all(any(shows(hit.photo, thing) for thing in (things or "").split()) for hit in hits)
                half = ("tuning", "aside")[hashlib.sha256(f"{SEED} {prompt}".encode()).digest()[0] % 2]
                part = half if group == "first" else group
                yield GateTrial(part, kind, prompt, bool(things), only_right and bool(hits) == bool(things), hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, action="append", required=True)
    parser.add_argument("--distractors", type=Path, required=True)
    parser.add_argument("--part", action="append", help="Report only this part, and list its misses.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(BM25(RetrievalSettings(), Path(scratch))) as index:
        photos = corpus(options.photos, options.distractors, Path(scratch) / "listing")
        index.build(photos, index.folder)
        results = list(trials(index))
    print(f"{len(photos)} captions\n| Part | Answerable: only right photos | Others: no photo |\n|---|---|---|")
    for part in options.part or dict.fromkeys(trial.part for trial in results):
        groups = [[one.right for one in results if one[0] == part and one.answerable == flag] for flag in (True, False)]
        print(f"| {part} |", *(f"{sum(one)} of {len(one)} ({sum(one) / len(one):.1%}) |" for one in groups))
    for trial in results:
        if trial.part in (options.part or ()) and not trial.right:
            print(
                f"{trial.kind}: {trial.prompt!r}", *((hit.photo["caption"], hit.near) for hit in trial.hits), sep="\n  "
            )


if __name__ == "__main__":
    main()
