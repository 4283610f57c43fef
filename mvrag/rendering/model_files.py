"""What can be learnt about a model file without Blender: the files it refers to, and whether to open it at all."""

import json
import os
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mvrag.common import Rejected, digest, file_digest
from mvrag.config import RenderSettings

GLTF_SUFFIXES = {".glb", ".gltf"}
MODEL_SUFFIXES = frozenset({*GLTF_SUFFIXES, ".obj", ".fbx", ".stl", ".ply", ".dae", ".usdz"})
GLB_HEADER = struct.Struct("<4sIIII")
CONTINUED_LINE = re.compile(rb"\\[^\S\n]*\n")
MATERIAL_LIBRARY = re.compile(rb"^[\0-\t\v- ]*mtllib[\0-\t\v- ]+([^\r\n]*\S)", re.MULTILINE)
IMAGE_SUFFIX = re.compile(rb"\.(?:png|jpe?g|tga|bmp|tiff?|webp|dds|exr|hdr|psd)\b", re.IGNORECASE)
NAME_BOUNDARY = re.compile(rb'[\x00-\x1f"<>]')
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error)


class OverLimit(Rejected):
    """A higher limit would let it through."""

    cached = False


def side_files(path: Path) -> list[Path]:
    """Where the buffers, material libraries and textures that a model refers to are, or would be if they existed."""
    try:
        files = required_files(path)
        match path.suffix.lower():
            case ".obj":
                files += [image for library in filter(is_file, files) for image in named_images(library)]
            case ".fbx" | ".dae":
                files += named_images(path)
    except (OSError, *MALFORMED):
        return []
    return sorted(set(filter(is_possible, files)))


def model_key(path: Path, sides: Sequence[Path]) -> str:
    """The content of a model and of its side files. Those of one kind could trade names, so their names count."""

    def kind(file: Path) -> str:
        return file.suffix.lower() if file.suffix.lower() in (".mtl", ".bin") else "image"

    contents = {file: file_digest(file) for file in sides}
    kinds = Counter(map(kind, sides))
    named = sorted((os.path.relpath(file, path.parent), contents[file]) for file in sides if kinds[kind(file)] > 1)
    return digest(path.suffix.lower(), file_digest(path), sorted(contents.values()), *named)


def is_possible(path: Path) -> bool:
    """Whether the system can look the name up at all."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
    return True


def check_model(path: Path, root: Path, settings: RenderSettings) -> dict[str, Any]:
    """What the worker needs to import it. Raises Rejected for what is cheaper or safer to refuse before that."""
    if path.suffix.lower() not in MODEL_SUFFIXES:
        raise Rejected(f"{path.name} is not a model file. Use one of {', '.join(sorted(MODEL_SUFFIXES))}.")
    if not is_file(path):
        raise Rejected(f"{path} is not a file. Check the path.")
    check_size(path, [], settings)
    try:
        required = required_files(path)
        faces = gltf_faces(read_gltf(path)) if path.suffix.lower() in GLTF_SUFFIXES else 0
    except (OSError, *MALFORMED) as error:
        raise Rejected(f"{path.name} cannot be read ({error}). Export or download it again.") from error
    if faces > settings.max_faces:
        raise OverLimit(f"{path.name} has {faces:,} faces. Simplify it, or raise max_faces.")
    for file in required:
        if not is_file(file):
            raise Rejected(f"{path.name} needs {file.name!r}, which is missing. Put it where the model expects it.")
        if not is_inside(file, root):
            remedy = "Move it inside, or embed it."
            raise Rejected(f"{path.name} refers to {file.name!r}, outside its source folder. {remedy}")
    check_size(path, list(filter(is_file, side_files(path))), settings)
    uris = gltf_uris(path) if path.suffix.lower() in GLTF_SUFFIXES else []
    files = {uri: str(file.absolute()) for uri, file in zip(uris, required, strict=False)}
    return {"path": str(path.absolute()), "root": str(root.resolve()), "files": files}


def gltf_uris(path: Path) -> list[str]:
    gltf = read_gltf(path)
    uris = [entry.get("uri") for entry in [*gltf.get("buffers", []), *gltf.get("images", [])]]
    return [uri for uri in uris if uri and not (uri.startswith("data:") and ";base64," in uri)]


def check_size(path: Path, others: list[Path], settings: RenderSettings) -> None:
    megabytes = sum(file.stat().st_size for file in [path, *others]) / 1e6
    if megabytes > settings.max_file_megabytes:
        raise OverLimit(f"{path.name} takes {megabytes:,.1f} MB. Simplify it, or raise max_file_megabytes.")


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises on a name that is too long.


def is_inside(file: Path, root: Path) -> bool:
    return file.resolve().is_relative_to(root.resolve())


def beside(path: Path, name: str) -> Path:
    return path.parent / name.replace("\\", "/")


def required_files(path: Path) -> list[Path]:
    """The files that Blender opens while it imports. It opens other textures later, and the worker checks those."""
    if path.suffix.lower() in GLTF_SUFFIXES:
        return [path.parent / os.path.normpath(unquote(uri.replace("\\", "/"))) for uri in gltf_uris(path)]
    if path.suffix.lower() == ".obj":
        content = CONTINUED_LINE.sub(b" ", path.read_bytes())
        names = [os.fsdecode(name).strip('"') for name in MATERIAL_LIBRARY.findall(content)]
        # Blender also reads the library named like the model, which saves the many pairs that were renamed.
        namesake = [file for file in [path.with_suffix(".mtl")] if is_file(file)]
        libraries = [beside(path, name) for name in names]
        return [file for file in libraries if is_file(file) or not namesake] + namesake
    return []


def named_images(path: Path) -> Iterator[Path]:
    """Every place where an importer could look for the images that a file names."""
    content = path.read_bytes()
    for suffix in IMAGE_SUFFIX.finditer(content):
        text = os.fsdecode(NAME_BOUNDARY.split(content[max(0, suffix.start() - 255) : suffix.end()])[-1])
        # Options and the author's own folders come before the name, which can itself hold spaces.
        for separator in re.finditer(r"^|[ /\\]", text):
            name = text[separator.end() :]
            yield from (beside(path, name), beside(path, unquote(name)))


def read_gltf(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        header = file.read(GLB_HEADER.size)
        if not header.startswith(b"glTF"):
            return json.loads(header + file.read())
        _, _, length, json_length, _ = GLB_HEADER.unpack(header)
        if (size := path.stat().st_size) < length:
            raise ValueError(f"truncated: {size:,} of {length:,} bytes")
        return json.loads(file.read(min(json_length, size)))


def gltf_faces(gltf: dict[str, Any]) -> int:
    """At least this many triangles: the worker also counts strips and instances."""
    triangle_list = 4
    return sum(
        gltf["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"] // 3
        for mesh in gltf.get("meshes", [])
        for primitive in mesh["primitives"]
        if primitive.get("mode", triangle_list) == triangle_list and "POSITION" in primitive["attributes"]
    )
