"""References from Wikimedia Commons and Openverse. Each page of results is ranked and gated as a small corpus."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from mvrag.common import Failed
from mvrag.config import ComputeSettings, DownloadSettings, RetrievalSettings
from mvrag.retrieval.bm25 import BM25, MAX_PROMPT_LENGTH
from mvrag.retrieval.names.prompt import name_in
from mvrag.sources.licences import licence_name
from mvrag.sources.photos.commons import CommonsSearch, web_fetcher
from mvrag.sources.photos.fetching import impatient
from mvrag.sources.photos.openverse import OpenverseSearch
from mvrag.sources.photos.web_search import PhotoSearch
from mvrag.store import Photo, Store

PAGES = 2
# Wikimedia counts requests by the minute. A longer pause is a day's limit, which nobody would sit out.
MAX_WAIT = 65
log = logging.getLogger(__name__)


def exact_ones(own: Sequence[Photo], from_web: Sequence[Photo]) -> list[Photo]:
    """Photos of the very thing, the user's own first. Failing those, the near ones of one source."""
    return [photo for photo in (*own, *from_web) if not photo.get("near")] or list(own or from_web)


class WebPhotos:
    def __init__(self, store: Store, settings: RetrievalSettings, download: DownloadSettings) -> None:
        """Sends nothing yet. Each photo's `file` is relative to the store's work folder."""
        self.store, self.root = store, store.workspace.root
        # A raw score grows with the corpus, and a page is too small to reach any. The usual gate takes its place.
        coverage = settings.min_coverage or (RetrievalSettings().min_coverage if settings.min_score else 0)
        self.settings = settings.changed(method="bm25", min_score=0, min_coverage=coverage)
        download = download.changed(
            attempts=min(download.attempts, 2),
            timeout=min(download.timeout, 20),
            max_wait=min(download.max_wait, MAX_WAIT),
        )
        self.fetcher = web_fetcher(store, impatient(download))
        self.services = [CommonsSearch(store, download), OpenverseSearch(store, download, self.settings.web_licences)]
        self.why_nothing = ""
        """Of the last prompt."""
        self._unanswered = False

    @property
    def cut_short(self) -> bool:
        """Whether a search or a download for the last prompt failed, so that another try could find more."""
        return self._unanswered or self.fetcher.may_yet_arrive

    def usable(self, prompt: str) -> Iterator[Photo]:
        """Downloaded photos that pass, best first. A page is asked for only when those before it are used up."""
        self.why_nothing, self._unanswered = "", False
        self.fetcher.problems.clear()
        seen: set[str] = set()
        near: list[Photo] = []
        ranker = BM25(self.settings, self.root)
        ranker.fetcher = self.fetcher

        def exact() -> Iterator[Photo]:
            for page in self._pages(prompt):
                hits = self._passing(prompt, page)
                near.extend(hit for hit in hits if hit.get("near"))
                yield from ranker.readable(hit for hit in hits if not hit.get("near"))

        def new(photos: Iterable[Photo]) -> Iterator[Photo]:
            for photo in photos:
                if photo["key"] not in seen:
                    seen.add(photo["key"])
                    yield photo

        yield from new(exact())
        if not seen:
            yield from new(ranker.readable(near))
        if seen:
            self.why_nothing = f"Photos on the web match {prompt!r}, but each is excluded."
        elif problems := self.fetcher.problems:
            self.why_nothing = f"Photos on the web match {prompt!r}, but none arrived. {problems[0].reason}"
        self.why_nothing = self.why_nothing or f"The web has no openly licensed photo of {prompt!r}."

    def _pages(self, prompt: str) -> Iterator[list[Photo]]:
        """Commons before Openverse, which allows far fewer searches."""
        # The services want every word of a query, so they get the name alone.
        name, answered = name_in(prompt[:MAX_PROMPT_LENGTH]) or prompt, False
        searches = [self._answers(service, name) for service in self.services]
        for _ in range(PAGES):
            for search in searches:
                if (page := next(search, None)) is not None:
                    answered = True
                    yield page
        if self._unanswered and not answered:
            reasons = " ".join(service.problem for service in self.services)
            raise Failed(f"The web could not be searched for {prompt!r}. {reasons}")

    def _answers(self, service: PhotoSearch, name: str) -> Iterator[list[Photo]]:
        for page in service.pages(name):
            if page.state == "failed":
                self._unanswered = True
                if not service.problem:
                    service.problem = page.reason
                    log.warning("%s could not be searched: %s", service.name, page.reason)
            else:
                yield page.facts.get("photos", [])

    def _passing(self, prompt: str, page: Sequence[Photo]) -> list[Photo]:
        allowed = self.settings.web_licences
        photos = [photo for photo in page if photo["caption"] and licence_name(photo["licence"]) in allowed]
        if not photos:
            if page:
                self.why_nothing = f"The web has photos for {prompt!r}, but none under retrieval.web_licences."
            return []
        with closing(BM25(self.settings, self.root)) as ranker:
            ranker.index(Store(self.store.workspace, ComputeSettings(workers=1)), photos)
            if not (hits := list(ranker.hits(prompt))):
                self.why_nothing = f"On the web: {ranker.why_nothing(prompt)}"
        return hits
