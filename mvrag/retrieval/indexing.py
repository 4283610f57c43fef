"""Writes a shard of the caption index, and opens many as one.

A shard is a Lucene index that stores nothing, beside an Arrow file with a row for each of its documents.
"""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import accumulate, batched
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import MVRAGError, one_line
from mvrag.retrieval.analysis import all_searchable, analyzer, arrow_strings
from mvrag.retrieval.java_loops import expression, repeat
from mvrag.retrieval.lucene import FIELD, java_cast, java_class, java_error
from mvrag.sources.licences import licence_name
from mvrag.sources.photos.caption_lists import BATCH_ROWS
from mvrag.store import Photo

ROWS = "rows.arrow"
# The field that breaks ties, as in Anserini.
_TIE = "id"
_ONE_LINE_EACH = bytes.maketrans(b"\r\n\xff", b"  \n")
_BUFFER_MEGABYTES = 128.0
_LUCENE = "org.apache.lucene"


def photo_rows(photos: Iterable[Photo]) -> Iterator[Any]:
    """As `write_shard` takes them. Ties go by a photo's id, and what has none comes last."""
    import pyarrow as pa

    for batch in batched(photos, BATCH_ROWS, strict=False):
        captions = [photo["caption"] for photo in batch]
        ties = [f"0{photo['id']}\0{photo.get('file')}" if "id" in photo else "1" for photo in batch]
        columns = map(arrow_strings, (captions, map(json.dumps, batch), ties))
        yield pa.RecordBatch.from_arrays(list(columns), ["caption", "photo", "tie"])


def write_shard(batches: Iterable[Any], out: Path) -> int:
    """Indexes Arrow batches by their `caption`, and gives the number of rows that have one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    out.mkdir(parents=True, exist_ok=True)
    count, rows = 0, None
    try:
        with ExitStack() as stack:
            lucene = stack.enter_context(closing(_LuceneWriter(out)))
            for batch in batches:
                texts = all_searchable(batch["caption"])
                has_text = pc.match_substring_regex(texts, r"[^\x00-\x20]")
                batch, texts = batch.filter(has_text), texts.filter(has_text)
                if "tie" in batch.column_names:
                    lucene.add_with_ties(texts, batch["tie"])
                    batch = batch.drop_columns("tie")
                else:
                    lucene.add(texts)
                rows = rows or stack.enter_context(pa.ipc.new_file(out / ROWS, batch.schema))
                rows.write(batch)
                count += len(batch)
            lucene.commit()
    except (OSError, java_error()) as error:
        remedy = "Free disk space or memory, and run again."
        raise MVRAGError(f"The index in {out} could not be written whole. {remedy}") from error
    return count


class _LuceneWriter:
    """Documents are numbered in the order in which they are added."""

    def __init__(self, folder: Path) -> None:
        config = java_class(f"{_LUCENE}.index.IndexWriterConfig")(analyzer())
        config.setOpenMode(java_class(f"{_LUCENE}.index.IndexWriterConfig$OpenMode").CREATE)
        config.setMergePolicy(java_class(f"{_LUCENE}.index.NoMergePolicy").INSTANCE)
        config.setRAMBufferSizeMB(_BUFFER_MEGABYTES)
        config.setCommitOnClose(False)
        self._writer = writer = java_class(f"{_LUCENE}.index.IndexWriter")(_directory(folder), config)
        self.commit, self.close = writer.commit, writer.close
        kind = java_class(f"{_LUCENE}.document.FieldType")()
        kind.setIndexOptions(java_class(f"{_LUCENE}.index.IndexOptions").DOCS_AND_FREQS)
        self._texts, self._ties = (java_class("java.util.ArrayDeque")() for _ in range(2))
        text, tie = (expression("java.util.ArrayDeque.pop()", queue) for queue in (self._texts, self._ties))
        text = expression(f"{_LUCENE}.document.Field(java.lang.String,java.lang.CharSequence,", FIELD, text, kind)
        tie = expression(f"{_LUCENE}.util.BytesRef(java.lang.CharSequence)", tie)
        tie = expression(f"{_LUCENE}.document.BinaryDocValuesField(", _TIE, tie)
        add = partial(expression, f"{_LUCENE}.index.IndexWriter.addDocument(", writer)
        self._add_text = add(expression("java.util.List.of(java.lang.Object)", text))
        self._add_both = add(expression("java.util.List.of(java.lang.Object,java.lang.Object)", text, tie))

    def add(self, texts: Any) -> None:
        self._texts.addAll(_java_strings(texts))
        repeat(self._add_text, len(texts))

    def add_with_ties(self, texts: Any, ties: Any) -> None:
        self._texts.addAll(_java_strings(texts))
        self._ties.addAll(_java_strings(ties))
        repeat(self._add_both, len(texts))


def _java_strings(column: Any) -> Any:
    """Of Arrow strings that are not empty. They cross into Java as the lines of one text."""
    import pyarrow as pa

    # No UTF-8 text has the byte that stands between them here.
    content = b"\xff".join(column.cast(pa.binary()).to_pylist()).translate(_ONE_LINE_EACH)
    return java_class("java.lang.String")(content, "UTF-8", pass_by_reference=False).lines().toList()


def _directory(folder: Path) -> Any:
    # The store gives each writer a folder of its own, and a shared disk may have no locks.
    unlocked = java_class(f"{_LUCENE}.store.NoLockFactory").INSTANCE
    return java_class(f"{_LUCENE}.store.MMapDirectory")(java_class("java.io.File")(str(folder)).toPath(), unlocked)


class ShardFolder(NamedTuple):
    path: Path
    list_name: str = ""


class CaptionIndex:
    """Shards as one index, with the statistics of the whole.

    Search it in its `order`, since document numbers depend on how it grew.
    """

    def __init__(self, shards: Sequence[ShardFolder]) -> None:
        self._shards, self._readers = shards, [_reader(shard.path) for shard in shards]
        self._starts = list(accumulate((reader.maxDoc() for reader in self._readers), initial=0))
        self._rows = cache(_mapped_rows)
        whole = java_class(f"{_LUCENE}.index.MultiReader")(self._readers, True)
        self.reader = java_cast(f"{_LUCENE}.index.IndexReader", whole)
        field = java_class(f"{_LUCENE}.search.SortField")
        # The rows of lists have no id. They follow the photos, in the order of their files.
        by_id = field(_TIE, java_class(f"{_LUCENE}.search.SortField$Type").STRING_VAL, False, field.STRING_LAST)
        self.order: Any = java_class(f"{_LUCENE}.search.Sort")(field.FIELD_SCORE, by_id)

    def caption(self, document: int) -> str:
        shard, row = self._place(document)
        columns = self._rows(self._shards[shard].path)
        return columns["caption"][row].as_py() if columns else self.photo(document)["caption"]

    def photo(self, document: int) -> Photo:
        shard, row = self._place(document)
        if not (columns := self._rows(self._shards[shard].path)):
            # An index that Anserini wrote has its records inside.
            return json.loads(json.loads(self._readers[shard].storedFields().document(row).get("raw"))["photo"])
        if "photo" in columns:
            return json.loads(columns["photo"][row].as_py())
        cell = {name: one_line(column[row].as_py()) for name, column in columns.items()}
        name = f"{self._shards[shard].list_name}#{cell['row']}"
        photo = Photo(id=name, caption=cell["caption"], written=True, url=cell["url"])
        return photo if cell["licence"] in ("", "?") else photo | {"licence": licence_name(cell["licence"])}

    def close(self) -> None:
        self.reader.close()

    def _place(self, document: int) -> tuple[int, int]:
        shard = bisect_right(self._starts, document) - 1
        return shard, document - self._starts[shard]


def _damaged(folder: Path) -> MVRAGError:
    return MVRAGError(f"The index in {folder} is gone or damaged. Run `mvrag verify`, then `mvrag run bm25_index`.")


def _reader(folder: Path) -> Any:
    # Lucene would create the folder.
    if not folder.is_dir():
        raise _damaged(folder)
    try:
        return java_class(f"{_LUCENE}.index.DirectoryReader").open(_directory(folder))
    except java_error() as error:
        raise _damaged(folder) from error


def _mapped_rows(folder: Path) -> dict[str, Any]:
    """By column. Only the rows that are asked for are read from the disk."""
    import pyarrow as pa

    # Only Anserini's writer left this file.
    if (folder / "write.lock").exists():
        return {}
    try:
        table = pa.ipc.open_file(pa.memory_map(str(folder / ROWS))).read_all()
    except (OSError, pa.ArrowException) as error:
        raise _damaged(folder) from error
    return dict(zip(table.column_names, table.columns, strict=True))
