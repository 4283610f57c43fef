"""Builds and searches an index of many captions, beside bm25s and tantivy where they are installed.

    python -m benchmarks.retrieval captions.jsonl.gz --count 1000000

Captions beyond those in the file are made by joining halves of two, and giving one in ten a rare name.
"""

import argparse
import gzip
import importlib.util
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from mvrag.config import RetrievalSettings
from mvrag.demo.concepts import WORLD_SIZE, invented_word
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.retriever import CANDIDATES

TOP, QUERIES = 4, 1000
Search = Callable[[str], object]


def ours(captions: list[str], folder: Path) -> Search:
    retriever = BM25(RetrievalSettings(), folder)
    retriever.build(
        ({"caption": caption, "file": f"{row}.jpg"} for row, caption in enumerate(captions)), retriever.folder
    )
    return lambda prompt: list(islice(retriever.passing(prompt, CANDIDATES), TOP))


def with_bm25s(captions: list[str], folder: Path) -> Search:
    import bm25s

    index = bm25s.BM25()
    index.index(bm25s.tokenize(captions, show_progress=False), show_progress=False)
    index.save(folder)
    return lambda prompt: index.retrieve(bm25s.tokenize(prompt, show_progress=False), k=TOP, show_progress=False)


def with_tantivy(captions: list[str], folder: Path) -> Search:
    import tantivy

    schema = tantivy.SchemaBuilder().add_text_field("caption", stored=True, tokenizer_name="en_stem").build()
    index = tantivy.Index(schema, str(folder))
    writer = index.writer()
    for caption in captions:
        writer.add_document(tantivy.Document(caption=caption))
    writer.commit()
    index.reload()
    searcher = index.searcher()
    return lambda prompt: [searcher.doc(at) for _, at in searcher.search(index.parse_query(prompt), TOP).hits]


def corpus(path: Path, count: int) -> tuple[list[str], dict[str, list[str]]]:
    with gzip.open(path, "rt") as file:
        real = [json.loads(line)["text"].split() for line in file]
    rng = random.Random(0)
    names = [invented_word("benchmark", index) for index in range(min(WORLD_SIZE, count // 50))]
    nouns = [word for words in real for word in words[1:2] if word.isalpha() and word.islower()]
    concepts = [f"{name} {rng.choice(nouns)}" for name in names]
    captions = []
    for _ in range(count):
        first, second = rng.choices(real, k=2)
        rare = [rng.choice(concepts)] if rng.random() < 0.1 else []
        captions.append(" ".join([*first[: len(first) // 2], *rare, *second[len(second) // 2 :]]))
    absent = [f"{invented_word('absent', index)} {rng.choice(nouns)}" for index in range(QUERIES)]
    return captions, {"present": rng.choices(concepts, k=QUERIES), "absent": absent}


def median_milliseconds(search: Search, prompts: list[str]) -> float:
    times = []
    for prompt in prompts:
        started = time.perf_counter()
        search(prompt)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--count", type=int, default=1_000_000)
    options = parser.parse_args()
    captions, prompts = corpus(options.captions, options.count)
    print("| Engine | Build, s | Build, CPU-s | Present name, ms | Absent name, ms |\n|---|---|---|---|---|")
    for name, build in {"mvrag": ours, "bm25s": with_bm25s, "tantivy": with_tantivy}.items():
        if importlib.util.find_spec(name):
            with tempfile.TemporaryDirectory() as folder:
                wall, cpu = time.perf_counter(), time.process_time()
                search = build(captions, Path(folder))
                figures = [time.perf_counter() - wall, time.process_time() - cpu]
                figures += [median_milliseconds(search, group) for group in prompts.values()]
            print(f"| {name} |", " | ".join(f"{figure:.2f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
