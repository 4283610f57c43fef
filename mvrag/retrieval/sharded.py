"""A retriever whose index is Lucene's, in shards."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mvrag.retrieval.indexing import CaptionIndex, ShardFolder, photo_rows, write_shard
from mvrag.retrieval.retriever import Retriever
from mvrag.retrieval.sharding import VERSION, as_block, shard_lists, shard_photos
from mvrag.sources.photos.files import as_photo
from mvrag.store import Cost, Item, Manifest, Photo, Store, Task
from mvrag.store.cache import NotStored
from mvrag.store.manifest import Block
from mvrag.store.records import Index, IndexShard


class ShardedRetriever(Retriever):
    """A subclass searches `_captions`."""

    cost = Cost(disk=0.0006, cpu=0.00003)
    stage = "bm25_index"
    _shards: list[IndexShard] | None = None

    def space(self) -> None:
        return None

    def build(self, photos: Iterable[Photo], out: Path) -> None:
        """In one piece, outside the store."""
        write_shard(photo_rows(photos), out)

    def index(self, store: Store, photos: Sequence[Photo]) -> Item[Index]:
        return self.grow(store, [as_block(photos)])[0]

    def grow(self, store: Store, blocks: Sequence[Block], lists: Sequence[Path] = ()) -> list[Item[Any]]:
        """Indexes what the store lacks of the photos and lists. Gives the index, then the lists' parts."""
        parts = shard_lists(store, lists)
        own, content = shard_photos(store, blocks)
        usable = [part for part in parts if part.usable]
        shards = [IndexShard(key=shard.key) | shard.facts for shard in own + usable]
        count = sum(shard["captions"] for shard in shards)
        # Which shards hold the photos depends on the work folder's history, so it is in neither the key nor the record.
        task = Task(self.stage, lambda *_: Index(captions=count), "shards", version=VERSION)
        index = store.one(task, [content, [[part.id, part.key] for part in usable]], name="index")
        index = index.with_facts({"shards": shards})
        if any(shard.state == "computed" for shard in own):
            index.state = "computed"
        self.open(index)
        return [index, *parts]

    def stored_whole(self, store: Store, corpus: Manifest[Photo]) -> Item[Index] | None:
        """An index from before there were shards, which serves until the corpus changes."""
        last = store.workspace.header("bm25_index")
        if last and not last["problem"] and "shards" not in store.read("bm25_index").items[0].facts:
            workspace = copy(store.workspace)
            workspace.read_only = True
            with suppress(NotStored):
                return super().index(replace(store, workspace=workspace), list(map(as_photo, corpus.items)))
        return None

    def open(self, index: Item[Index]) -> Self:
        self.close()
        self._shards = index.facts.get("shards")
        return super().open(index)

    @cached_property
    def _captions(self) -> CaptionIndex:
        if self._shards is None:
            return CaptionIndex([ShardFolder(self.folder)])
        return CaptionIndex([ShardFolder(self.root / "store" / s["key"], s.get("list", "")) for s in self._shards])
