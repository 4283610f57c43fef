"""BM25 over captions, and the gate that keeps irrelevant photos away from the model (section 3.5)."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from mvrag.common import MVRAGError
from mvrag.retrieval.analysis import analyzer, searchable
from mvrag.retrieval.lucene import FIELD, at_least, filtered, java_class, term, term_query
from mvrag.retrieval.retriever import Hit
from mvrag.retrieval.sharded import ShardedRetriever

MAX_PROMPT_LENGTH = 1000
# Lucene allows a query 1,024 terms, and ours names each word up to three times.
MAX_PROMPT_WORDS = 300


class BM25(ShardedRetriever):
    about = "BM25, from the prompt to the captions"

    @cached_property
    def _searcher(self) -> Any:
        searcher = java_class("org.apache.lucene.search.IndexSearcher")(self._captions.reader)
        # Anserini's k1 and b.
        searcher.setSimilarity(java_class("org.apache.lucene.search.similarities.BM25Similarity")(0.9, 0.4))
        return searcher

    @cached_property
    def _query_of(self) -> Callable[[str], Any]:
        generator = java_class("io.anserini.search.query.BagOfWordsQueryGenerator")()
        return partial(generator.buildQuery, FIELD, analyzer())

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
        text = searchable(prompt)
        weights = {word: self._rarity(word) for word in sorted(self._terms(text))}
        if len(weights) > MAX_PROMPT_WORDS:
            raise MVRAGError(f"The prompt has {len(weights)} different words. Shorten it to {MAX_PROMPT_WORDS}.")
        total = sum(weights.values())
        query = self._query_of(text)
        return query, {word: weight / total for word, weight in weights.items()}

    def _judged(self, query: Any, shares: dict[str, float], depth: int) -> Iterator[Hit]:
        gate = self.settings
        for found in self._searcher.search(query, depth, self._captions.order, True).scoreDocs:
            photo = self._captions.photo(found.doc)
            terms = self._terms(searchable(photo["caption"]))
            coverage = round(sum(share for word, share in shares.items() if word in terms), 4)
            # "Cadillac 341" answers "Cadillac 341 automobile car", although it lacks half of the words.
            whole_name = len(terms) > 1 and terms <= shares.keys()
            passes = (coverage >= gate.min_coverage or whole_name) and found.score >= gate.min_score
            yield Hit(photo, round(found.score, 4), passes, coverage)

    def _terms(self, text: str) -> set[str]:
        return set(java_class("io.anserini.analysis.AnalyzerUtils").analyze(text).toArray())

    def _rarity(self, word: str) -> float:
        holders = self._captions.reader.docFreq(term(word))
        return math.log(1 + (self._captions.reader.numDocs() - holders + 0.5) / (holders + 0.5))
