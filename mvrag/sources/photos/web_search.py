"""What the services that search for photos have in common."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mvrag.common import Failed, one_line, words_of
from mvrag.config import DownloadSettings
from mvrag.remote.download import Downloader
from mvrag.remote.network import NetworkTask
from mvrag.store import Facts, Item, Job, Store

MIN_SIDE = 256
MAX_QUERY_LENGTH = 200
MAX_TEXT_LENGTH = 200
# The number of a Flickr photo, or of a photo in a series.
_SERIAL = re.compile(r"(\s*\(\d+\)|[\s-]+0\d{1,2})+$")


def query_words(name: str) -> str:
    """Lower-case words alone, so that nothing in a name acts as a search operator."""
    # By what they are not, since \w leaves out the vowel signs of Indian and Thai scripts.
    words = re.findall(r"[^\W_](?:[^\s!-/:-@\[-`{-~]|['.-](?=\w))*", name.lower())
    return " ".join(words)[:MAX_QUERY_LENGTH]


def plain(markup: object) -> str:
    text = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", str(markup or ""))
    return one_line(html.unescape(text))[:MAX_TEXT_LENGTH]


def caption_of(title: str, description: str) -> str:
    """The title first, since the gate takes the first clause for the subject."""
    name = _SERIAL.sub("", words_of(re.sub(r"(?i)\.(jpe?g|png|webp|tiff?)$", "", title)))
    return ". ".join(filter(None, [name, description]))


@dataclass
class PhotoSearch:
    """Asks one question at a time, and each only once."""

    store: Store
    settings: DownloadSettings
    name = stage = ""
    version = 1
    problem = ""
    """Set to stop asking. Stored answers still serve."""

    @cached_property
    def downloader(self) -> Downloader:
        raise NotImplementedError

    def ask(self, question: Facts, out: Path) -> Facts:
        """`photos`, best first, and under `next` what the question changes for the following page, if there is one."""
        raise NotImplementedError

    def question(self, words: str) -> Facts:
        return {"words": words}

    def _asked(self, question: Facts, out: Path) -> Facts:
        if self.problem:
            raise Failed(self.problem)
        return self.ask(question, out)

    def pages(self, name: str) -> Iterator[Item]:
        """Each is asked for only when it is taken. A page that failed is the last."""
        task = NetworkTask(self.stage, self._asked, version=self.version)
        following: Facts | None = {}
        while following is not None and (words := query_words(name)):
            question = self.question(words) | following
            [page] = self.store.map(task, [Job(name, question, question)])
            yield page
            following = page.facts.get("next")
