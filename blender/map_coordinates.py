"""A copy of a file, moved to the origin. Blender keeps 32 bits, which on a map are steps of half a metre."""

import io
import re
import struct
import zlib
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyParseError

VERTEX_LINE = re.compile(rb"^([ \t]*(?:v|vertex)[ \t]+)(\S+[ \t]+\S+[ \t]+\S+)", re.MULTILINE)
PLY_SINGLE = re.compile(rb"(property\s+)float(?:32)?(\s+[xyz]\s)")
COLLADA_POSITIONS = re.compile(rb"""<input(?=[^>]*semantic=["']POSITION)[^>]*source=["']#([^"']+)""")
COLLADA_SOURCE = re.compile(rb"""(<source\s[^>]*?id=["']([^"']+).*?<float_array[^>]*>)([^<]*)""", re.DOTALL)
FBX_TEXT_VERTICES = re.compile(rb"(\sVertices:\s*(?:\*\d+\s*\{\s*a:)?)([-+\d.,eE\s]*\d)")
FBX_BINARY_VERTICES = re.compile(rb"\x08Verticesd(.{12})", re.DOTALL)


class Shift:
    """Moves points by the first that it was given."""

    origin: np.ndarray | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        points = values.reshape(-1, 3)
        if self.origin is None:
            self.origin = points[0]
        return points - self.origin

    def text(self, numbers: bytes, separator: str = " ") -> bytes:
        values = np.array(numbers.replace(b",", b" ").split(), float)
        return separator.join(map(repr, self(values).ravel().tolist())).encode() if len(values) else numbers


def copy_at_origin(path: Path, folder: Path) -> Path | None:
    """None for a file that has only 32 bits itself, or that is less regular than its importer allows."""
    shift = Shift()
    try:
        moved = shifted(path.read_bytes(), path.suffix.lower(), shift)
    except (ValueError, PlyParseError, zlib.error):
        return None
    if shift.origin is None:
        return None
    (copy := folder / f"moved{path.suffix}").write_bytes(moved)
    return copy


def shifted(content: bytes, suffix: str, shift: Shift) -> bytes:
    match suffix:
        case ".obj" | ".stl":
            return VERTEX_LINE.sub(lambda line: line[1] + shift.text(line[2]), content)
        case ".ply":
            return shift_ply(content, shift)
        case ".dae":
            names = set(COLLADA_POSITIONS.findall(content))
            return COLLADA_SOURCE.sub(lambda one: one[1] + shift.text(one[3]) if one[2] in names else one[0], content)
        case ".fbx" if content.startswith(b"Kaydara"):
            return shift_binary_fbx(content, shift)
        case ".fbx":
            return FBX_TEXT_VERTICES.sub(lambda array: array[1] + shift.text(array[2], ","), content)
    return content


def shift_ply(content: bytes, shift: Shift) -> bytes:
    if b"format ascii" in content[:100]:
        # A text has all its digits, whatever its header says.
        content = PLY_SINGLE.sub(rb"\1double\2", content, count=3)
    ply = PlyData.read(io.BytesIO(content), mmap=False)
    vertices = ply["vertex"]
    if vertices["x"].itemsize < 8:
        return content
    vertices["x"], vertices["y"], vertices["z"] = shift(np.stack([vertices[axis] for axis in "xyz"], axis=1)).T
    ply.write(file := io.BytesIO())
    return file.getvalue()


def shift_binary_fbx(content: bytes, shift: Shift) -> bytes:
    """Each array keeps its length in bytes, since the file is full of offsets."""
    moved = bytearray(content)
    for array in FBX_BINARY_VERTICES.finditer(content):
        count, packed, length = struct.unpack("<3I", array[1])
        if not count:
            continue
        place = slice(array.end(), array.end() + length)
        values = np.frombuffer(zlib.decompress(content[place]) if packed else content[place], "<f8")
        # Rounded, it packs smaller than it was.
        data = shift(values).astype(np.float32).astype("<f8").tobytes()
        if len(data := zlib.compress(data, 9) if packed else data) > length:
            raise ValueError("no room for the moved vertices")
        moved[place] = data.ljust(length, b"\0")
    return bytes(moved)
