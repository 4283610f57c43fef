"""The materials that an OBJ's author meant, in the strict form that Blender reads.

Names are compared as the bytes that they are, so no encoding has to be known.
"""

import os
import re
from collections.abc import Buffer, Iterator
from pathlib import Path
from typing import NamedTuple

CONTINUED_LINE = re.compile(r"\\[^\S\n]*\n")
# Without an anchor, the search skips through a large file at the speed of memory.
STATEMENT = rb"[ \t]+((?:\\[^\S\n]*\n|[^\r\n])*)"
LINE_START = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)[ \t]*\Z")
OPTIONS = r"(?:-(?:[ost]|mm|bm|boost|texres)(?:\s+[-+.\deE]+(?!\S)){1,3}|-(?:blend[uv]|cc|clamp|imfchan|type)\s+\S+)"
TEXTURE = re.compile(rf"((?:{OPTIONS}\s*)*)(.*?)((?:\s+{OPTIONS})*)(?:\s+#\s.*)?")
NUMBERS = ["Ka", "Kd", "Ks", "Ke", "Ns", "Ni", "d", "illum", "Tf", "Pr", "Pm", "Ps", "Pc", "Pcr", "aniso", "anisor"]
MAPS = [f"map_{name}" for name in ("Kd", "Ka", "Ks", "Ke", "Ns", "d", "Bump", "Pr", "Pm", "Ps")]
KEYWORDS = {word.lower(): word for word in NUMBERS + MAPS} | {"bump": "map_Bump"}
# What exporters write for faces that have no material.
NO_MATERIAL = {"", "none", "(null)", "default"}


class MtlMaterial(NamedTuple):
    library: Path
    values: dict[str, str]
    """By keyword: its numbers, or the options of its texture."""
    textures: dict[str, str]


def statements(content: Buffer, keyword: bytes) -> Iterator[str]:
    with memoryview(content) as view:
        for match in re.finditer(keyword + STATEMENT, content):
            if LINE_START.search(view[max(0, match.start() - 80) : match.start()]):
                yield CONTINUED_LINE.sub(" ", os.fsdecode(match[1])).strip()


def library_names(content: Buffer) -> list[str]:
    """A space can part two libraries, or be part of a name."""
    lines = filter(None, statements(content, b"mtllib"))
    names = (name for line in lines for name in re.findall(r'(?i)\S.*?\.mtl"?(?!\S)', line) or [line])
    return list(dict.fromkeys(names))


def used_names(content: Buffer) -> list[str]:
    return list(dict.fromkeys(statements(content, b"usemtl")))


def read_library(library: Path) -> dict[str, MtlMaterial]:
    materials: dict[str, MtlMaterial] = {}
    name = ""
    for line in library.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines():
        word, rest, *_ = *map(os.fsdecode, line.strip().split(None, 1)), "", ""
        if word.lower() == "newmtl":
            name = rest
            materials[name] = MtlMaterial(library, {}, {})
        elif keyword := KEYWORDS.get(word.lower()):
            material = materials.setdefault(name, MtlMaterial(library, {}, {}))
            if keyword in NUMBERS:
                material.values[keyword] = rest.replace(",", ".")
            elif (parts := TEXTURE.fullmatch(rest)) and parts[2].strip('./\\"'):
                material.values[keyword], material.textures[keyword] = parts[1] + parts[3], parts[2]
    for material in materials.values():
        # Blender has no ambient colour, and some scanners write no other.
        for table in material.values, material.textures:
            if (ambient := table.pop("map_Ka", None)) is not None:
                table.setdefault("map_Kd", ambient)
    return materials


def assign(used: list[str], defined: dict[str, MtlMaterial]) -> dict[str, MtlMaterial]:
    """The material for each name that has one. The empty name stands for faces before any `usemtl`."""
    loosely = {name.casefold().replace(" ", "_"): material for name, material in defined.items()}
    found = {name: defined.get(name) or loosely.get(name.casefold().replace(" ", "_")) for name in used}
    if not any(found.values()) and len(defined) == 1 and len(used) <= 1:
        return dict.fromkeys(used or [""], *defined.values())
    return {name: material for name, material in found.items() if material}
