"""Precision@5 of the four retrievers (Table 7) on folders of concepts, and how well each dense gate separates.

python -m benchmarks.dense_retrieval --photos DIR [--photos DIR] [--distractors captions.jsonl.gz] --workdir DIR
"""

import argparse
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from mvrag.common import MVRAGError, concept_key
from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.evaluation.intervals import bootstrap
from mvrag.evaluation.scoring.retrieval import TOP, precision_at_5, read_distractors
from mvrag.retrieval.dense import Dense
from mvrag.retrieval.stage import RETRIEVERS, retriever_for
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Facts, Store, Workspace

# Model-written. Many share a common word with the corpus, as real prompts do.
ABSENT = [
    *("Cadillac 341", "Labubu doll", "Bucovina shepherd dog", "BMW 319 automobile", "hoverfly", "axolotl"),
    *("Tasmanian tiger", "red Ferrari F40", "blue morpho butterfly", "Fabergé egg", "Kouign-amann pastry"),
    *("golden lion tamarin", "Stradivarius violin", "a photo of a dodo", "green sea turtle", "Apple Lisa computer"),
    *("orange clownfish", "white rhinoceros", "milk snake", "Buddha's hand fruit", "Moka pot", "yellow submarine"),
    *("Isetta bubble car", "glass frog", "Venus flytrap", "toy poodle figurine", "Eames lounge chair"),
    *("strawberry poison frog", "sweet pea blossom", "teddy bear cactus"),
]


def gates(store: Store, photos: list[Facts], prompts: dict[str, str], retriever: Dense) -> None:
    with closing(retriever):
        retriever.index(store, photos)
        count = retriever.settings.references
        found = [(name, hit) for name, prompt in prompts.items() for hit in retriever.search(prompt, count)]
        unwanted = np.array([next(retriever.search(prompt, 1)).score for prompt in ABSENT])
    relevant = np.array([hit.score for name, hit in found if concept_key(hit.photo["concept"]) == name])
    for gate in retriever.gate + np.arange(-3, 4) / 100:
        passed, refused = (relevant >= gate).mean(), (unwanted < gate).mean()
        print(f"  gate {gate:.2f}: {passed:.0%} of relevant hits pass, {refused:.0%} of absent prompts get none")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, action="append", required=True)
    parser.add_argument("--distractors", type=Path, help="Captions without photos, as JSON lines.")
    parser.add_argument("--method", choices=RETRIEVERS.table, action="append", help="By default, all.")
    parser.add_argument("--workdir", type=Path, required=True, help="Keeps the embeddings for the next run.")
    arguments = parser.parse_args()
    store = Store(Workspace.create(arguments.workdir), ComputeSettings())
    items = [item for folder in arguments.photos for item in folder_photos(store, folder.resolve())]
    photos = [{"key": item.key, **item.facts} for item in items if item.usable]
    distractors = read_distractors(arguments.distractors) if arguments.distractors else []
    # As in the report, a concept's prompt is its folder's name.
    prompts = {concept_key(photo["concept"]): photo["concept"] for photo in photos}
    ceiling = np.mean([min(1, count / TOP) for count in Counter(photo["concept"] for photo in photos).values()])
    print(f"{len(photos)} photos of {len(prompts)} concepts, {len(distractors)} distractors; at best {ceiling:.3f}")
    for method in arguments.method or RETRIEVERS.table:
        retriever = retriever_for(RetrievalSettings(method=method), store.workspace)
        try:
            rows = precision_at_5(store, retriever, photos, distractors, prompts)
        except MVRAGError as error:
            print(f"{method}: not computed. {error}")
            continue
        mean = bootstrap([row.facts["precision"] for row in rows])
        print(f"{method}: precision@5 {mean['value']:.3f} ({mean['low']:.3f} to {mean['high']:.3f})", flush=True)
        if isinstance(retriever, Dense):
            gates(store, photos, prompts, retriever)


if __name__ == "__main__":
    main()
