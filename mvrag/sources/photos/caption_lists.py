"""Captions with their photos' addresses, in parquet files as LAION, COYO and DataComp publish them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import Failed, MVRAGError, Rejected, file_digest
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.sources.files import is_visible, list_files, scan, suffix_of
from mvrag.store import Item, Workspace

PART_ROWS, BATCH_ROWS = 1_000_000, 20_000
# Column names, in any letter case.
_COLUMNS = {"caption": ("text", "caption"), "url": ("url", "image_url"), "licence": ("license",), "nsfw": ("nsfw",)}
_UNSAFE_SCORES = ("punsafe", "nsfw_score_opennsfw2", "nsfw_score_gantman")
# COYO's own threshold.
MAX_UNSAFE_SCORE = 0.5


class ListPart(NamedTuple):
    """A run of a file's row groups."""

    path: Path
    groups: list[int]
    rows: range


def is_list(place: Path) -> bool:
    """Whether it is a parquet file, or a folder that has some and no photos that they might describe."""
    if not place.is_dir():
        return suffix_of(place.name) == ".parquet"
    photos = {".tar", *IMAGE_SUFFIXES}
    # A large folder of photos gives itself away at once, and is spared the listing.
    if any(suffix_of(name) in photos and is_visible(name) for _, _, names in place.walk() for name in names):
        return False
    suffixes = set(map(suffix_of, list_files(place, "photos")))
    return ".parquet" in suffixes and suffixes.isdisjoint(photos)


def list_names(places: Sequence[Path]) -> dict[Path, list[str]]:
    """The files' names, by folder."""
    found = defaultdict(list)
    for place in places:
        if place.is_file():
            found[place.parent].append(place.name)
        elif not place.exists():
            raise MVRAGError(f"The caption list {place} does not exist. Check the path, or mount its disk.")
        elif names := [name for name in list_files(place, "lists") if suffix_of(name) == ".parquet"]:
            found[place] += names
        else:
            raise MVRAGError(f"{place} holds no .parquet files. A folder of photos belongs in corpus.folders.")
    return found


def scan_lists(workspace: Workspace, places: Sequence[Path]) -> Iterator[tuple[Path, Item[Any]]]:
    """Each file with an item that is keyed by its content."""

    def inspect(path: Path) -> tuple[str, list[Path]]:
        parts_of(path)
        return file_digest(path), []

    for folder, names in list_names(places).items():
        yield from ((folder / item.id, item) for item in scan(workspace, "lists", folder, names, inspect))


def parts_of(path: Path) -> list[ListPart]:
    """Reads only the file's footer."""
    with _opened(path) as file:
        _columns(path, file.schema_arrow.names)
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    parts, first, start = [], 0, 0
    for group, end in enumerate(accumulate(sizes)):
        if end - start >= PART_ROWS or (end > start and group == len(sizes) - 1):
            parts.append(ListPart(path, list(range(first, group + 1)), range(start, end)))
            first, start = group + 1, end
    if not parts:
        raise Rejected(f"{path.name} has no rows. Remove it.")
    return parts


def usable_rows(part: ListPart) -> Iterator[Any]:
    """Arrow batches of `caption`, `url`, `licence` and `row`, without the rows that are unsafe or have no address."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    with _opened(part.path) as file:
        columns, start = _columns(part.path, file.schema_arrow.names), part.rows.start
        for batch in file.iter_batches(BATCH_ROWS, part.groups, list(columns.values()), use_threads=False):
            text = dict.fromkeys(_COLUMNS, pa.nulls(len(batch), pa.string()))
            text |= {role: batch[columns[role]].cast(pa.string()) for role in _COLUMNS if role in columns}
            text["url"] = pc.ascii_trim_whitespace(text["url"])
            unsafe = pc.is_in(pc.ascii_lower(text.pop("nsfw")), pa.array(["nsfw", "true", "1"]))
            for score in (batch[columns[name]].cast(pa.float32()) for name in _UNSAFE_SCORES if name in columns):
                unsafe = pc.or_(unsafe, pc.greater(score, MAX_UNSAFE_SCORE).fill_null(False))
            rows = pa.record_batch(text | {"row": np.arange(start, start := start + len(batch), dtype=np.uint32)})
            rows.validate(full=True)
            yield rows.filter(pc.and_not(pc.match_substring_regex(text["url"], "^(?i:https?)://"), unsafe))


def _columns(path: Path, names: list[str]) -> dict[str, str]:
    """The file's own name for each column that it has."""
    spelled = {name.lower(): name for name in names}
    wanted = _COLUMNS | {name: (name,) for name in _UNSAFE_SCORES}
    found = {role: spelled[name] for role, choices in wanted.items() for name in choices[::-1] if name in spelled}
    if lacking := [" or ".join(_COLUMNS[role]) for role in ("caption", "url") if role not in found]:
        raise Rejected(f"{path.name} has no column {lacking[0]}, only {', '.join(names[:20])}. Rename one.")
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        # Read in small pieces, since a row group may be larger than the memory.
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (ArrowException, OSError) as error:
        # Arrow also reports damage as an OSError, but without a number.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise Failed(f"{path.name} cannot be read ({error}).") from error
        problem = str(error).partition("\n")[0]
        raise Rejected(f"{path.name} is not a whole parquet list of captions ({problem}). Replace it.") from error
