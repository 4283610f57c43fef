"""Reading tar files in place. Nothing is unpacked, so a member's name never becomes a path."""

import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mvrag.common import Rejected
from mvrag_model.files import Member, index_tar

MAX_MEMBER_BYTES = 2**29


def tar_members(path: Path) -> Iterator[Member]:
    """A damaged tar raises `Rejected` after its last whole member."""
    try:
        yield from index_tar(path)
    except tarfile.TarError:
        remedy = "Replace it with a whole, plain tar."
        raise Rejected(f"{path.name} is cut short, damaged or compressed. {remedy}") from None


def read_span(path: Path, span: Sequence[int] | None) -> bytes:
    """[offset, size] of a file, or with no span all of it."""
    if span is None:
        return path.read_bytes()
    offset, size = span
    if size > MAX_MEMBER_BYTES:
        raise Rejected(f"A member of {path.name} takes {size / 1e6:,.0f} MB, too much for a picture. Remove it.")
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)
