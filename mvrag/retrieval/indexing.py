"""Writes the Lucene index of captions, and opens it."""

import json
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError
from mvrag.retrieval.analysis import searchable
from mvrag.retrieval.lucene import FIELD, java_class, java_error, stored_count
from mvrag.store import Photo

_BATCH = 10_000
# Anserini refuses a text that has only these.
_BLANK = "".join(map(chr, range(33)))


def write_index(photos: Iterable[Photo], out: Path) -> None:
    options = ["-input", "", "-collection", "JsonCollection", "-index", str(out), "-storeRaw"]
    indexer = java_class("io.anserini.index.SimpleIndexer")([*options, "-threads", "1"])
    # Lucene breaks ties by document number, so one thread makes the order repeatable.
    documents = (
        json.dumps({"id": f"{row:010}", FIELD: text, "photo": json.dumps(photo)})
        for row, photo in enumerate(photos)
        if (text := searchable(photo["caption"])).strip(_BLANK)
    )
    given = 0
    # Anserini only logs some failed writes, so the count decides.
    with suppress(java_error()), closing(indexer):
        while batch := list(islice(documents, _BATCH)):
            given += len(batch)
            indexer.addRawDocuments(batch)
    if stored_count(out) != given:
        raise MVRAGError(f"The index in {out} could not be written whole. Free disk space or memory, and run again.")


class CaptionIndex:
    """An open index. Search it in its `order`, since document numbers depend on how it grew."""

    def __init__(self, folder: Path) -> None:
        self.reader: Any = java_class("io.anserini.index.IndexReaderUtils").getReader(str(folder))
        self._stored = self.reader.storedFields()
        field = java_class("org.apache.lucene.search.SortField")
        by_id = field("id", java_class("org.apache.lucene.search.SortField$Type").STRING_VAL)
        self.order: Any = java_class("org.apache.lucene.search.Sort")(field.FIELD_SCORE, by_id)

    def caption(self, document: int) -> str:
        return self.photo(document)["caption"]

    def photo(self, document: int) -> Photo:
        return json.loads(json.loads(self._stored.document(document).get("raw"))["photo"])
