"""BM25 over captions, and the gate that keeps irrelevant photos away from the model (section 3.5)."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

from mvrag.common import MVRAGError
from mvrag.retrieval.lucene import java_class
from mvrag.retrieval.names import queries
from mvrag.retrieval.names.grades import EXACT, OTHER, ROUGH, NameVerdict
from mvrag.retrieval.names.prompt import Wanted
from mvrag.retrieval.names.verdict import verdict
from mvrag.retrieval.retriever import Hit
from mvrag.retrieval.sharded import ShardedRetriever

# At most one term for each character, and Lucene allows a query 1,024.
MAX_PROMPT_LENGTH = 1000
_FIRST_PAGE = 12


class _Candidate(NamedTuple):
    document: int
    score: float
    verdict: NameVerdict


class BM25(ShardedRetriever):
    about = "BM25, from the prompt to the captions"

    @cached_property
    def _searcher(self) -> Any:
        searcher = java_class("org.apache.lucene.search.IndexSearcher")(self._captions.reader)
        # Anserini's k1 and b.
        searcher.setSimilarity(java_class("org.apache.lucene.search.similarities.BM25Similarity")(0.9, 0.4))
        return searcher

    def shortfall(self, closest: Hit) -> str:
        gate, caption = self.settings, closest.photo["caption"]
        if closest.coverage >= gate.min_coverage:
            return f"The closest caption, {caption!r}, scores {closest.score}; retrieval.min_score is {gate.min_score}."
        return (
            f"The closest caption, {caption!r}, is only near: {closest.near}. "
            f"It covers {closest.coverage:.0%}; the gate needs {gate.min_coverage:.0%} (--min-coverage)."
        )

    def search(self, prompt: str, depth: int) -> Iterator[Hit]:
        """Plain BM25. Hits are read only as they are taken."""
        return map(self._hit, self._judged(_judge(_wanted(prompt)), queries.any_word(prompt), depth))

    def passing(self, prompt: str, depth: int) -> Iterator[Hit]:
        """The hits that pass with the best verdict, so that what is only near gives way to the very thing."""
        wanted, least = _wanted(prompt), self.settings.min_coverage
        judge = _judge(wanted)
        for query in queries.by_name(wanted) if least else ():
            candidates = self._judged(judge, query, depth)
            read: list[_Candidate] = []
            best: tuple[float, ...] = (OTHER,)
            for rank, candidate in enumerate(candidates, 1):
                if self._passes(candidate) and candidate.verdict.grades[0] > OTHER:
                    read.append(candidate)
                    best = max(best, candidate.verdict.grades)
                # Where only a detail is missing, it is mostly missing from every caption.
                if best == (EXACT,) or (best[0] >= ROUGH and rank >= _FIRST_PAGE):
                    break
            if read:
                alike = (one for one in chain(read, candidates) if one.verdict.grades >= best and self._passes(one))
                return map(self._hit, alike)
        return (hit for hit in (self.search(prompt, depth) if least <= OTHER else ()) if hit.passes)

    def _judged(self, judge: Callable[[str], NameVerdict], query: Any, depth: int) -> Iterator[_Candidate]:
        # Most callers stop after a few, and Lucene skips more when it is asked for fewer.
        for start, stop in ((0, min(depth, _FIRST_PAGE)), (_FIRST_PAGE, depth)):
            page = self._searcher.search(query, stop, self._captions.order, True).scoreDocs if start < stop else []
            for found in page[start:]:
                yield _Candidate(found.doc, found.score, judge(self._captions.caption(found.doc)))
            if len(page) < stop:
                return

    def _passes(self, candidate: _Candidate) -> bool:
        return candidate.verdict.grades[0] >= self.settings.min_coverage and candidate.score >= self.settings.min_score

    def _hit(self, candidate: _Candidate) -> Hit:
        photo, (grades, reason) = self._captions.photo(candidate.document), candidate.verdict
        return Hit(photo, round(candidate.score, 4), self._passes(candidate), round(grades[0], 4), reason)


def _judge(wanted: Wanted) -> Callable[[str], NameVerdict]:
    """The photos of one thing often share a caption, and a second query finds again what the first did."""
    return cache(partial(verdict, wanted))


def _wanted(prompt: str) -> Wanted:
    if len(prompt) > MAX_PROMPT_LENGTH:
        raise MVRAGError(f"The prompt has {len(prompt)} characters. Shorten it to {MAX_PROMPT_LENGTH}.")
    return Wanted.by(prompt)
