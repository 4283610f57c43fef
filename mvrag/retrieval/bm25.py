"""BM25 over captions, and the gate that keeps irrelevant photos away from the model (section 3.5)."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, fold
from mvrag.retrieval.lucene import FIELD, at_least, filtered, java_class, java_error, stored_count, term, term_query
from mvrag.retrieval.retriever import Hit, Retriever
from mvrag.store import Cost, Photo
from mvrag.store.workmap import core_count

MAX_PROMPT_LENGTH = 1000
# Lucene allows a query 1,024 terms, and ours names each word up to three times.
MAX_PROMPT_WORDS = 300
_BATCH = 10_000
_FIRST_PAGE = 5
# Anserini refuses a text that has only these.
_BLANK = "".join(map(chr, range(33)))
# Words about the medium, which say nothing of the object.
_MEDIUM = re.compile(r"\b((photo(graph)?|picture|image|render(ing)?)s? of|3d (asset|model|render(ing)?)s?)\b")


def _searchable(text: str) -> str:
    return _MEDIUM.sub(" ", fold(text).replace("_", " "))


class BM25(Retriever):
    about = "BM25, from the prompt to the captions"
    cost = Cost(disk=0.0005, serial=0.00003)
    stage = "bm25_index"

    def space(self) -> None:
        return None

    def build(self, photos: Iterable[Photo], out: Path) -> None:
        options = ["-input", "", "-collection", "JsonCollection", "-index", str(out), "-storeRaw"]
        indexer = java_class("io.anserini.index.SimpleIndexer")([*options, "-threads", str(core_count())])
        # Lucene breaks ties by id, so padded row numbers make the order repeatable.
        documents = (
            json.dumps({"id": f"{row:010}", FIELD: text, "photo": json.dumps(photo)})
            for row, photo in enumerate(photos)
            if (text := _searchable(photo["caption"])).strip(_BLANK)
        )
        given = 0
        # Anserini only logs some failed writes, so the count decides.
        with suppress(java_error()), closing(indexer):
            while batch := list(islice(documents, _BATCH)):
                given += len(batch)
                indexer.addRawDocuments(batch)
        if stored_count(out) != given:
            raise MVRAGError(
                f"The index in {out} could not be written whole. Free disk space or memory, and run again."
            )

    @cached_property
    def _searcher(self) -> Any:
        return java_class("io.anserini.search.SimpleSearcher")(str(self.folder))

    @cached_property
    def _reader(self) -> Any:
        return java_class("io.anserini.index.IndexReaderUtils").getReader(str(self.folder))

    @cached_property
    def _query_of(self) -> Callable[[str], Any]:
        generator = java_class("io.anserini.search.query.BagOfWordsQueryGenerator")()
        return partial(generator.buildQuery, FIELD, self._searcher.get_analyzer())

    def shortfall(self, closest: Hit) -> str:
        gate = self.settings
        needs = f"{gate.min_coverage:.0%}" + (f" and a score of {gate.min_score}" if gate.min_score else "")
        return (
            f"The closest caption, {closest.photo['caption']!r}, covers {closest.coverage:.0%} of it; "
            f"the gate needs {needs} (--min-coverage)."
        )

    def search(self, prompt: str, depth: int) -> Iterator[Hit]:
        """Hits are read only as they are taken."""
        query, shares = self._parse(prompt)
        return self._judged(query, shares, depth)

    def passing(self, prompt: str, depth: int) -> Iterator[Hit]:
        """The hits that pass, among the best `depth` that could. Lucene skips the rest far faster than we do."""
        query, shares = self._parse(prompt)
        enough_alone = [term_query(word) for word, share in shares.items() if share >= self.settings.min_coverage]
        could_pass = at_least(1, [*enough_alone, at_least(2, map(term_query, shares))])
        return (hit for hit in self._judged(filtered(query, could_pass), shares, depth) if hit.passes)

    def _parse(self, prompt: str) -> tuple[Any, dict[str, float]]:
        """The query, and each term's share of the prompt by rarity."""
        if len(prompt) > MAX_PROMPT_LENGTH:
            raise MVRAGError(f"The prompt has {len(prompt)} characters. Shorten it to {MAX_PROMPT_LENGTH}.")
        text = _searchable(prompt)
        weights = {word: self._rarity(word) for word in sorted(self._terms(text))}
        if len(weights) > MAX_PROMPT_WORDS:
            raise MVRAGError(f"The prompt has {len(weights)} different words. Shorten it to {MAX_PROMPT_WORDS}.")
        total = sum(weights.values())
        query = self._query_of(text)
        return query, {word: weight / total for word, weight in weights.items()}

    def _judged(self, query: Any, shares: dict[str, float], depth: int) -> Iterator[Hit]:
        gate = self.settings
        for found in self._best(query, depth):
            document = json.loads(self._searcher.doc_raw(found.lucene_docid))
            terms = self._terms(document[FIELD])
            coverage = round(sum(share for word, share in shares.items() if word in terms), 4)
            # "Cadillac 341" answers "Cadillac 341 automobile car", although it lacks half of the words.
            whole_name = len(terms) > 1 and terms <= shares.keys()
            passes = (coverage >= gate.min_coverage or whole_name) and found.score >= gate.min_score
            yield Hit(json.loads(document["photo"]), round(found.score, 4), passes, coverage)

    def _best(self, query: Any, depth: int) -> Iterator[Any]:
        # Anserini loads every hit's document, and most callers stop after a few.
        first = self._searcher.search(query, min(depth, _FIRST_PAGE))
        yield from first
        if len(first) == _FIRST_PAGE < depth:
            yield from self._searcher.search(query, depth)[_FIRST_PAGE:]

    def _terms(self, text: str) -> set[str]:
        return set(java_class("io.anserini.analysis.AnalyzerUtils").analyze(text).toArray())

    def _rarity(self, word: str) -> float:
        holders = self._reader.docFreq(term(word))
        return math.log(1 + (self._reader.numDocs() - holders + 0.5) / (holders + 0.5))
