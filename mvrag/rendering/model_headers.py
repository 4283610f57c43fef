"""What a model file says of itself, read without loading it. A damaged file raises one of MALFORMED."""

import json
import mmap
import os
import re
import struct
import zipfile
from pathlib import Path
from typing import Any

from mvrag.rendering.resolver import IMAGE_ENDING

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error, zipfile.BadZipFile)
GLB_HEADER = struct.Struct("<4sIIII")
STL_HEADER, STL_FACE_BYTES = struct.Struct("<80xI"), 50
TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = 4, 5, 6
IMAGE_SUFFIX = re.compile(rf"{IMAGE_ENDING}\b".encode(), re.IGNORECASE)
NAME_BOUNDARY = re.compile(rb'[\x00-\x1f"<>]|CDATA\[')
LONGEST_NAME, CHUNK_BYTES = 1024, 2**20


def mapped(path: Path) -> mmap.mmap:
    """Its content, which takes no memory of the process's own however many files are read at once."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def read_gltf(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        header = file.read(GLB_HEADER.size)
        if not header.startswith(b"glTF"):
            return json.loads(header + file.read())
        _, version, length, json_length, _ = GLB_HEADER.unpack(header)
        if (size := path.stat().st_size) < length and version > 1:
            raise ValueError(f"truncated: {size:,} of {length:,} bytes")
        return json.loads(file.read(min(json_length, size)))


def gltf_uris(gltf: dict[str, Any], kind: str) -> list[str]:
    """The files among its buffers or images."""
    uris = (entry.get("uri") for entry in gltf.get(kind, []))
    return [uri for uri in uris if uri and not (uri.startswith("data:") and ";base64," in uri)]


def gltf_faces(gltf: dict[str, Any]) -> int:
    """The worker also counts instances."""
    faces = 0
    for primitive in (primitive for mesh in gltf.get("meshes", []) for primitive in mesh["primitives"]):
        if "POSITION" in primitive["attributes"]:
            corners = gltf["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
            by_mode = {TRIANGLES: corners // 3, TRIANGLE_STRIP: corners - 2, TRIANGLE_FAN: corners - 2}
            faces += by_mode.get(primitive.get("mode", TRIANGLES), 0)
    return faces


def gltf_unpacked_bytes(gltf: dict[str, Any]) -> int:
    """At least. A small file can ask for any amount, by compression or by an array of zeros."""
    packings = (packing for view in gltf.get("bufferViews", []) for packing in view.get("extensions", {}).items())
    meshopt = sum(packed["count"] * packed["byteStride"] for name, packed in packings if "meshopt" in name)
    return meshopt + sum(4 * array["count"] for array in gltf.get("accessors", []) if "bufferView" not in array)


def zip_unpacked_bytes(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def ply_header(path: Path) -> str:
    return os.fsdecode(first_bytes(path, CHUNK_BYTES).partition(b"end_header")[0])


def ply_count(header: str, element: str) -> int:
    return sum(map(int, re.findall(rf"element\s+{element}\s+(\d+)", header)))


def ply_textures(header: str) -> list[str]:
    return re.findall(r"(?i)comment[ \t]+TextureFile[ \t]+([^\r\n]*\S)", header)


def stl_faces(path: Path) -> int:
    size = path.stat().st_size
    if size >= STL_HEADER.size:
        [stated] = STL_HEADER.unpack(first_bytes(path, STL_HEADER.size))
        if size == STL_HEADER.size + stated * STL_FACE_BYTES:
            return stated
    return occurrences(path, b"endfacet")


def occurrences(path: Path, word: bytes) -> int:
    """At least: it misses one that two chunks share."""
    with path.open("rb") as file:
        return sum(chunk.count(word) for chunk in iter(lambda: file.read(CHUNK_BYTES), b""))


def named_images(path: Path) -> list[str]:
    """Every text in it that ends as a picture's name does. Only its importer knows which of them are used."""
    with mapped(path) as content:
        ends = [suffix.end() for suffix in IMAGE_SUFFIX.finditer(content)]
        names = (NAME_BOUNDARY.split(content[max(0, end - LONGEST_NAME) : end])[-1] for end in ends)
        return list(dict.fromkeys(os.fsdecode(name).strip() for name in names))
