"""Indexes and searches a caption list beside bm25s and tantivy, then adds photos to a large index.

    pip install bm25s tantivy && python -m benchmarks.retrieval captions.jsonl.gz

The file's captions give the commonest words of a made-up list like LAION's. mvrag's build is the whole command,
with all its processes. tantivy reads the same file and keeps the same addresses. bm25s keeps only its index.
"""

import argparse
import importlib.util
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
from pyarrow import parquet

from benchmarks import web_captions
from benchmarks.measure import BIN, measure
from mvrag.common import digest
from mvrag.config import Config
from mvrag.demo.concepts import invented_word
from mvrag.retrieval.library import Library
from mvrag.retrieval.retriever import CANDIDATES
from mvrag.retrieval.stage import index_corpus
from mvrag.runs.steps import Stage, Step
from mvrag.store import Item, Manifest, Photo, Workspace

TOP, QUERIES, ADDED = 4, 300, 100
Search = Callable[[str], object]


def with_bm25s(rows: Iterable[tuple[str, str]], folder: Path) -> Search:
    import bm25s

    index = bm25s.BM25()
    index.index(bm25s.tokenize([caption for caption, _ in rows], show_progress=False), show_progress=False)
    index.save(folder)
    return lambda prompt: index.retrieve(bm25s.tokenize(prompt, show_progress=False), k=TOP, show_progress=False)


def with_tantivy(rows: Iterable[tuple[str, str]], folder: Path) -> Search:
    import tantivy

    schema = tantivy.SchemaBuilder().add_text_field("caption", stored=True, tokenizer_name="en_stem")
    index = tantivy.Index(schema.add_bytes_field("url", stored=True).build(), str(folder))
    writer = index.writer()
    for caption, url in rows:
        writer.add_document(tantivy.Document(caption=caption, url=url.encode()))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()
    return lambda prompt: [searcher.doc(at) for _, at in searcher.search(index.parse_query(prompt), TOP).hits]


def first_rows(path: Path, count: int) -> Iterator[tuple[str, str]]:
    batches = parquet.ParquetFile(path).iter_batches(columns=["TEXT", "URL"])
    return islice((row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)), count)


def choose_prompts(path: Path, common: list[str]) -> dict[str, list[str]]:
    """A name is a rare word with its neighbour in some caption, or a word that no caption has with a common one."""
    rng, known = random.Random(0), set(common)
    captions = [caption.lower().split() for caption, _ in first_rows(path, 20_000)]
    pairs = [words[at : at + 2] for words in captions for at, word in enumerate(words[:-1]) if word not in known]
    present = [" ".join(pair) for pair in pairs if "".join(pair).isalpha() and len(pair[1]) > 3]
    absent = [f"{invented_word('absent', index)} {rng.choice(common[:1000])}" for index in range(2 * QUERIES)]
    return {"present": rng.choices(present, k=2 * QUERIES), "absent": absent}


def search_times(search: Search, prompts: dict[str, list[str]]) -> list[str]:
    """For each kind, the median and the 95th percentile. The first half of the prompts warms the engine up."""
    cells = []
    for group in prompts.values():
        times = []
        for prompt in group:
            wall, cpu = time.perf_counter(), time.thread_time()
            search(prompt)
            times.append((1000 * (time.perf_counter() - wall), 1000 * (time.thread_time() - cpu)))
        walls, cpus = (statistics.quantiles(one[len(one) // 2 :], n=20) for one in zip(*times, strict=True))
        cells.append(f"{walls[9]:.2f} ({cpus[9]:.2f}); 95%: {walls[18]:.1f} ({cpus[18]:.1f})")
    return cells


def gigabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def show(name: str, count: int, seconds: float, cpu: float, memory: float, disk: float, searches: list[str]) -> None:
    built = f"{seconds:.1f} ({cpu:.1f}) | {1e6 * seconds / count:.1f} ({1e6 * cpu / count:.1f})"
    print(f"| {name} | {count:,} | {built} | {memory:.2f} | {disk:.2f} | {' | '.join(searches)} |", flush=True)


def with_peak_memory(run: Future[Any]) -> tuple[Any, float]:
    """Its result, and the most gigabytes that the processes below this one held together meanwhile."""
    peak = 0
    while not wait([run], 0.2).done:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in psutil.Process().children(recursive=True)))
    return run.result(), peak / 1e9


def other_engine(name: str, path: Path, count: int, prompts: dict[str, list[str]]) -> tuple[Any, ...]:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with clock() as took:
            search = {"bm25s": with_bm25s, "tantivy": with_tantivy}[name](first_rows(path, count), Path(folder))
        asked = {kind: group[:100] for kind, group in prompts.items()} if name == "bm25s" else prompts
        return took, gigabytes(Path(folder)), search_times(search, asked)


def ours(path: Path, work: Path, count: int, prompts: dict[str, list[str]]) -> None:
    command = [BIN / "mvrag", "run", "bm25_index", "--workdir", work, "--set", f"corpus.lists={path}"]
    with ThreadPoolExecutor() as pool:
        usage, memory = with_peak_memory(pool.submit(measure, command))
    retriever = Library.of_workdir(Workspace(work)).retriever
    searches = search_times(lambda prompt: list(islice(retriever.passing(prompt, CANDIDATES), TOP)), prompts)
    show("mvrag", count, usage.seconds, usage.cpu_seconds, memory, gigabytes(work / "store"), searches)


@contextmanager
def clock() -> Iterator[list[float]]:
    """Seconds, and CPU-seconds with those of the processes that have ended meanwhile."""

    def now() -> tuple[float, float]:
        return time.perf_counter(), sum(psutil.Process().cpu_times()[:4])

    took: list[float] = []
    started = now()
    yield took
    took += [end - start for start, end in zip(started, now(), strict=True)]


def index_stage(label: str, work: Path) -> float:
    workspace, config = Workspace(work), Config()
    with clock() as took:
        manifest = Step("bm25_index", ["corpus"], lambda: Stage(index_corpus)).build(config, workspace)
        workspace.write_manifest("bm25_index", manifest)
    print(f"| {label} | {manifest.facts['captions']:,} | {took[0]:.2f} ({took[1]:.2f}) |", flush=True)
    return took[0]


def growth(path: Path, work: Path, count: int) -> None:
    """The photos are rows of the corpus's manifest, which is all that the stage reads. New ones come in between."""
    workspace, rows = Workspace.create(work), []
    for number, (caption, url) in enumerate(first_rows(path, count + 2 * ADDED)):
        name = f"{number // 10_000:05}/{number:09}.jpg"
        photo = Photo(caption=caption, concept=caption, written=True, url=url, file=f"/photos/{name}")
        rows.append(Item(name, digest(number), "reused", photo))
    later = random.Random(0).sample(range(len(rows)), 2 * ADDED)

    def without(absent: list[int]) -> None:
        left_out = set(absent)
        workspace.write_manifest("corpus", Manifest([row for at, row in enumerate(rows) if at not in left_out]))

    print("\n| The stage bm25_index | Photos | Seconds (CPU) |\n|---|---|---|")
    without(later)
    with new_process() as process:
        full = process.submit(index_stage, "A full build", work).result()
    with new_process() as process:
        without(later[ADDED:])
        cold = process.submit(index_stage, f"{ADDED} more, with Java's start", work).result()
        without([])
        warm = process.submit(index_stage, f"{ADDED} more, with Java running", work).result()
        without([count // 2])
        process.submit(index_stage, "One removed", work).result()
    print(f"\nAdding takes 1/{full / cold:.0f} of a full build with Java's start, and 1/{full / warm:.0f} without.")


def new_process() -> Any:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--count", type=int, default=10_000_000, help="bm25s and the photos get a tenth.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, tenth = Path(scratch), options.count // 10
        words, path = web_captions.vocabulary(options.captions), folder / "list.parquet"
        web_captions.write_list(path, words, options.count)
        prompts = choose_prompts(path, words[:7000].to_pylist())
        print("| Engine | Captions | Build, s (CPU) | µs a caption (CPU) | Memory, GB | Disk, GB ", end="")
        print(f"| Present name, ms (CPU) | Absent name, ms (CPU) |\n{'|---' * 8}|", flush=True)
        ours(path, folder / "work", options.count, prompts)
        for name in filter(importlib.util.find_spec, ("bm25s", "tantivy")):
            count = tenth if name == "bm25s" else options.count
            with new_process() as process:
                (took, *rest), memory = with_peak_memory(process.submit(other_engine, name, path, count, prompts))
            show(name, count, *took, memory, *rest)
        growth(path, folder / "photos", tenth)


if __name__ == "__main__":
    main()
