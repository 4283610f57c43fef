"""How many relevant hits the gate passes, and how often a prompt for an absent concept gets none.

python -m benchmarks.retrieval_gate --photos DIR [--photos DIR] --distractors captions.jsonl.gz
"""

import argparse
import gzip
import json
import random
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.sources.photos.folder import list_photos
from mvrag.store import Facts, Store, Workspace

TOP = 4
# Model-written. Many share a common word with the corpus, as real prompts do.
ABSENT = [
    *("Cadillac 341", "Labubu doll", "Bucovina shepherd dog", "BMW 319 automobile", "hoverfly", "axolotl"),
    *("Tasmanian tiger", "red Ferrari F40", "blue morpho butterfly", "Fabergé egg", "Kouign-amann pastry"),
    *("golden lion tamarin", "Stradivarius violin", "a photo of a dodo", "green sea turtle", "Apple Lisa computer"),
    *("orange clownfish", "white rhinoceros", "milk snake", "Buddha's hand fruit", "Moka pot", "yellow submarine"),
    *("Isetta bubble car", "glass frog", "Venus flytrap", "toy poodle figurine", "Eames lounge chair"),
    *("strawberry poison frog", "sweet pea blossom", "teddy bear cactus"),
]


def rates(photos: list[Facts], prompts: dict[str, str], absent: list[str], gate: RetrievalSettings) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, closing(BM25(gate, Path(folder))) as index:
        index.build(photos, index.folder)
        hits = [(name, hit) for name, prompt in prompts.items() for hit in index.search(prompt, TOP)]
        relevant = [hit.passes for name, hit in hits if hit.photo.get("concept") == name]
        passed = [hit.photo.get("concept") == name for name, hit in hits if hit.passes]
        empty = [not any(hit.passes for hit in index.search(prompt, 100)) for prompt in absent]
    return [sum(flags) / len(flags) for flags in (relevant, passed, empty)]


def measure(photos: list[Facts], distractors: list[Facts], gate: RetrievalSettings) -> dict[str, list[float]]:
    """Corpus → [relevant top-4 hits that pass, passing hits that are relevant, absent prompts that get none]."""
    groups = defaultdict(list)
    for photo in photos:
        groups[photo["concept"]].append(photo)
    prompts = {name: min((photo["caption"] for photo in group), key=len) for name, group in groups.items()}
    rng = random.Random(0)
    small = []
    for _ in range(10):
        chosen = rng.sample(sorted(groups), 5)
        corpus = [photo for name in chosen for photo in groups[name][:4]]
        # Here the other concepts are absent too, with near misses such as a pepper of another colour.
        others = [prompt for name, prompt in prompts.items() if name not in chosen]
        small.append(rates(corpus, {name: prompts[name] for name in chosen}, ABSENT + others, gate))
    return {
        f"{len(photos + distractors)} captions": rates(photos + distractors, prompts, ABSENT, gate),
        "20 captions": [sum(column) / len(column) for column in zip(*small, strict=True)],
    }


def load(folders: list[Path], distractors: Path, scratch: Path) -> tuple[list[Facts], list[Facts]]:
    store = Store(Workspace.create(scratch), ComputeSettings())
    photos = [photo for folder in folders for photo in list_photos(store, folder.resolve()).values()]
    with gzip.open(distractors) as lines:
        records = [json.loads(line) for line in lines]
    return photos, [{"caption": record.get("caption") or record["text"]} for record in records]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, action="append", required=True)
    parser.add_argument("--distractors", type=Path, required=True)
    parser.add_argument("--min-coverage", type=float, nargs="+", default=[RetrievalSettings().min_coverage])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        photos, distractors = load(arguments.photos, arguments.distractors, Path(scratch))
    print("min_coverage | corpus | relevant hits passed | passed hits relevant | absent prompts without a hit")
    for coverage in arguments.min_coverage:
        for corpus, shares in measure(photos, distractors, RetrievalSettings(min_coverage=coverage)).items():
            print(coverage, corpus, *(f"{share:.1%}" for share in shares), sep=" | ")


if __name__ == "__main__":
    main()
