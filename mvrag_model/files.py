"""Writes that a kill cannot leave half done, and reading a tar in place."""

import tarfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


def temporary_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = temporary_name(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_file():
            draft.unlink()


class Member(NamedTuple):
    """Where a file lies inside a tar."""

    name: str
    offset: int
    size: int

    @property
    def span(self) -> list[int]:
        return [self.offset, self.size]


def index_tar(path: Path) -> Iterator[Member]:
    """The visible regular files. A damaged tar raises `tarfile.TarError` after its last whole member."""
    length = path.stat().st_size
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.offset_data + member.size > length:
                raise tarfile.ReadError("it is cut short")
            name = member.name.removeprefix("./")
            hidden = name.rpartition("/")[2].startswith(".") or "__MACOSX/" in name
            if member.isreg() and not member.issparse() and not hidden:
                yield Member(name, member.offset_data, member.size)
        # The library takes a damaged or missing header for the end, which is marked by a block of zeros.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short or damaged")
