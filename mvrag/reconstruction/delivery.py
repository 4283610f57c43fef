"""Moves finished files into the user's folder. Only a file that an earlier delivery left, unchanged, is replaced."""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.common.seeds import file_digest


class Delivery:
    def __init__(self, folder: Path, receipt: Path) -> None:
        """`receipt` keeps the digests of what was delivered."""
        self.folder, self.receipt = folder, receipt
        self.digests: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self.digests = dict(json.loads(receipt.read_bytes()))

    def check(self, names: Iterable[Path]) -> None:
        for name in names:
            target = self.folder / name
            blocking = [parent for parent in target.parents if parent.exists() and not parent.is_dir()]
            ours = target.is_file() and file_digest(target) == self.digests.get(name.as_posix())
            if blocking or (target.exists(follow_symlinks=False) and not ours):
                cause = f"{[*blocking, target][0]} is in the way: this command did not write it, or it was edited since"
                raise MVRAGError(f"{cause}. Move it, or choose another --out.")

    def take(self, made: Path) -> None:
        """Everything in that folder, or nothing."""
        names = sorted(path.relative_to(made) for path in made.rglob("*") if path.is_file())
        self.check(names)
        try:
            for name in names:
                target, digest = self.folder / name, file_digest(made / name)
                target.parent.mkdir(exist_ok=True)
                shutil.move(made / name, target)
                self.digests[name.as_posix()] = digest
        finally:
            self.receipt.parent.mkdir(exist_ok=True)
            self.receipt.write_text(json.dumps(self.digests))
