"""The files of a source that are no items, so that with its manifest's rows every file is counted once."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.sources.files import FolderListing, suffix_of
from mvrag.store import Summary
from mvrag.store.records import SkippedType

HIDDEN, UNNAMED = "hidden or system", "no suffix"
LOGGED_TYPES = 8
_ADVICE = {
    ".zip .7z .rar .gz .tgz .bz2 .xz": "Unpack it.",
    ".cr2 .cr3 .nef .arw .dng .raf .orf .rw2 .pef .srw": "Export a raw photo as JPEG, with darktable for one.",
    ".jxl .jp2 .ppm .pgm .psd": "If it is a photo, convert it to PNG or JPEG, with ImageMagick for one.",
    ".jpg_large .jpg_orig .png_large": "Name it .jpg or .png.",
    ".blend .abc": "Export it from Blender as GLB.",
    ".usd .usda .usdc": "Pack it with `usdzip -a FILE out.usdz`, or export it from Blender as GLB.",
    ".off .wrl": "Export it from MeshLab as PLY.",
    ".lwo .x .x3d .3mf .amf .zae .dxf .ifc": "Convert it with `assimp export FILE out.glb`.",
    ".vrm": "Name it .glb.",
    ".max .ma .mb .c4d .skp .3dm .ztl": "Export it as GLB or FBX from the program that made it.",
    ".step .stp .iges .igs": "Export it from FreeCAD as GLB.",
}
REMEDIES = {suffix: advice for suffixes, advice in _ADVICE.items() for suffix in suffixes.split()}


@dataclass
class OtherFiles:
    side_files: int = 0
    """Read for an item's sake: captions, textures, materials, tars."""
    skipped: dict[str, SkippedType] = field(default_factory=dict)

    def skip(self, names: Iterable[str], kind: str = "") -> None:
        for name in names:
            self._count(
                {"type": kind or suffix_of(name.rpartition(".tar#")[2]) or UNNAMED, "files": 1, "example": name}
            )

    def count_rest(self, listing: FolderListing, rows: Set[str], side_files: Set[str]) -> None:
        """All of a folder but the files that have a row."""
        rest = [name for name in listing.names if name not in rows]
        self.side_files += sum(name in side_files for name in rest)
        self.skip(name for name in rest if name not in side_files)
        self.skip(listing.hidden, HIDDEN)

    def add(self, facts: Summary) -> None:
        """Those of a part of the source."""
        self.side_files += facts.get("side_files", 0)
        for entry in facts.get("skipped", []):
            self._count(entry)

    def _count(self, entry: SkippedType) -> None:
        self.skipped.setdefault(entry["type"], {**entry, "files": 0})["files"] += entry["files"]

    @property
    def facts(self) -> Summary:
        skipped = sorted(self.skipped.values(), key=lambda entry: (-entry["files"], entry["type"]))
        return {"side_files": self.side_files, "skipped": skipped} if self.side_files or skipped else {}


def other_counts(facts: Summary) -> dict[str, int]:
    """What a manifest's counts lack of its source's files."""
    skipped = sum(entry["files"] for entry in facts.get("skipped", []))
    return {"side_files": facts.get("side_files", 0), "skipped": skipped}


def skipped_lines(facts: Summary) -> Iterator[str]:
    """For a log. Types with a remedy come first, since those are the files that were meant to be used."""
    entries = [entry for entry in facts.get("skipped", []) if entry["type"] != HIDDEN]
    entries.sort(key=lambda entry: entry["type"] not in REMEDIES)
    for entry in entries[:LOGGED_TYPES]:
        kind, files, example = entry["type"], entry["files"], entry["example"]
        what = example if files == 1 else f"{files:,} files ({kind}), such as {example}"
        yield f"Skipped {what}. {REMEDIES.get(kind, '')}".strip()
    if rest := entries[LOGGED_TYPES:]:
        yield f"Skipped {sum(entry['files'] for entry in rest):,} files of {len(rest):,} other types."


def nothing_usable(folder: Path, what: str, suffixes: Set[str], names: Iterable[str]) -> MVRAGError:
    others = OtherFiles()
    others.skip(names)
    problem = f"{folder} holds no {what} that can be read ({', '.join(sorted(suffixes))})."
    return MVRAGError(f"{problem} {next(skipped_lines(others.facts), 'Add some.')}")
