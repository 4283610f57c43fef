"""What can be learnt about a model file without Blender: its side files, its key, and whether to open it at all."""

import codecs
import os
from pathlib import Path
from typing import Any

from mvrag.common import Rejected, digest, file_digest
from mvrag.config import RenderSettings
from mvrag.rendering import model_headers as headers
from mvrag.rendering.model_headers import MALFORMED
from mvrag.rendering.obj_materials import NO_MATERIAL, assign, library_names, read_library, used_names
from mvrag.rendering.resolver import Resolver, SideFile, is_file

MODEL_SUFFIXES = frozenset({".glb", ".gltf", ".obj", ".fbx", ".stl", ".ply", ".dae", ".3ds", ".usdz"})
LFS_POINTER = b"version https://git-lfs."


class OverLimit(Rejected):
    """A higher limit would let it through."""

    cached = False


class ModelFiles:
    """A model with the side files that it names. The size of each counts against the limit before it is read."""

    def __init__(self, path: Path, root: Path, settings: RenderSettings) -> None:
        self.path, self.suffix, self.settings = path, path.suffix.lower(), settings
        self.resolver = Resolver(path, root)
        self.side_files: list[SideFile] = []
        self.required: list[SideFile] = []
        """Those that it cannot be shown without. Of the others, only the importer knows."""
        self.materials: dict[str, list[tuple[str, SideFile | None]]] = {}
        """An OBJ's statements, each with its texture."""
        self.notes: list[str] = []
        self.gltf: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}
        if not is_file(path):
            raise Rejected(f"{path} is not a file. Check the path.")
        self.count_size(str(path))

    def count_size(self, file: str) -> None:
        self.sizes[file] = Path(file).stat().st_size
        self.check_size(sum(self.sizes.values()), "takes")

    def check_size(self, size: int, verb: str) -> None:
        if size / 1e6 > self.settings.max_file_megabytes:
            raise OverLimit(f"{self.path.name} {verb} {size / 1e6:,.1f} MB. Simplify it, or raise max_file_megabytes.")

    def add(self, name: str, beside: Path | None = None) -> SideFile:
        self.side_files.append(side := self.resolver.find(name, beside))
        if side["file"]:
            self.count_size(side["file"])
        return side

    def find_side_files(self) -> None:
        names = []
        match self.suffix:
            case ".glb" | ".gltf":
                self.gltf = headers.read_gltf(self.path)
                if isinstance(self.gltf.get("buffers"), dict):
                    raise Rejected(f"{self.path.name} is glTF 1. Convert it with gltf-pipeline.")
                self.required = [self.add(uri) for uri in headers.gltf_uris(self.gltf, "buffers")]
                names = headers.gltf_uris(self.gltf, "images")
            case ".obj":
                self.find_materials()
            case ".ply":
                names = headers.ply_textures(headers.ply_header(self.path))
            case ".fbx" | ".dae" | ".3ds":
                names = headers.named_images(self.path)
        for name in names:
            self.add(name)

    def find_materials(self) -> None:
        with headers.mapped(self.path) as content:
            libraries, used = [self.add(name) for name in library_names(content)], used_names(content)
        missing = [library for library in libraries if not library["file"]]
        if missing or not libraries:
            # Many pairs were renamed after the export.
            libraries.append(self.add(f"{self.path.stem}.mtl"))
        files = [Path(library["file"]) for library in reversed(libraries) if library["file"]]
        for file in files:
            check_beginning(file)
        assigned = assign(used, {name: material for file in files for name, material in read_library(file).items()})
        undefined = [name for name in used if name not in assigned and name.casefold() not in NO_MATERIAL]
        if missing and (undefined or not files):
            self.required = missing
        elif undefined:
            shown = os.fsencode(undefined[0]).decode(errors="replace")
            self.notes.append(f"uses the material {shown!r}, which no library defines")
        elif files and not assigned and not used:
            self.notes.append("does not say which of its library's materials to use")
        for name, (library, values, textures) in assigned.items():
            sides = {keyword: self.add(texture, library.parent) for keyword, texture in textures.items()}
            self.materials[name] = [(f"{keyword} {value}", sides.get(keyword)) for keyword, value in values.items()]

    def check_stated_size(self) -> None:
        faces = 0
        match self.suffix:
            case ".glb" | ".gltf":
                self.check_size(headers.gltf_unpacked_bytes(self.gltf), "unpacks to over")
                faces = headers.gltf_faces(self.gltf)
            case ".usdz":
                self.check_size(headers.zip_unpacked_bytes(self.path), "unpacks to")
            case ".obj":
                faces = headers.occurrences(self.path, b"\nf ")
            case ".stl":
                faces = headers.stl_faces(self.path)
            case ".ply":
                header = headers.ply_header(self.path)
                faces = headers.ply_count(header, "face")
                if headers.ply_count(header, "vertex") and not faces + headers.ply_count(header, "tristrips"):
                    raise Rejected(f"{self.path.name} has no faces: it is a point cloud. Make a mesh of it in MeshLab.")
        if faces > self.settings.max_faces:
            limit = self.settings.max_faces
            raise OverLimit(f"{self.path.name} has over {limit:,} faces. Simplify it, or raise max_faces.")


def model_key(path: Path, root: Path, settings: RenderSettings) -> tuple[str, list[Path]]:
    """A digest of the model and of what each name in it leads to, and the paths whose change could change that."""
    model = ModelFiles(path, root, settings)
    try:
        model.find_side_files()
    except OverLimit:
        raise
    except (Rejected, *MALFORMED):
        pass  # Rendering says what is wrong, under a key that changes once it is mended.
    own, *_ = (contents := {file: file_digest(Path(file)) for file in model.sizes}).values()
    sides = [contents[side["file"]] if side["file"] else side["problem"] for side in model.side_files]
    return digest(model.suffix, own, sides), sorted(model.resolver.watched)


def check_model(path: Path, root: Path, settings: RenderSettings) -> dict[str, Any]:
    """What the worker needs to import it. Raises Rejected for what is cheaper or safer to refuse before that."""
    if path.suffix.lower() not in MODEL_SUFFIXES:
        raise Rejected(f"{path.name} is not a model file. Use one of {', '.join(sorted(MODEL_SUFFIXES))}.")
    model = ModelFiles(path, root, settings)
    try:
        check_beginning(path)
        if not path.stat().st_size:
            raise ValueError("it is empty")
        model.find_side_files()
        model.check_stated_size()
    except (OSError, *MALFORMED) as error:
        raise Rejected(f"{path.name} cannot be read ({error}). Export or download it again.") from error
    for side in model.required:
        if side["problem"]:
            raise Rejected(f"{path.name} {side['problem']}")
    request = {"path": str(path.absolute()), "side_files": model.side_files}
    return request | {"materials": model.materials, "notes": model.notes}


def check_beginning(path: Path) -> None:
    beginning = headers.first_bytes(path, len(LFS_POINTER))
    if beginning[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and path.suffix.lower() in (".obj", ".mtl"):
        raise Rejected(f"{path.name} is UTF-16 text. Save it as UTF-8.")
    if beginning == LFS_POINTER:
        raise Rejected(f"{path.name} is only a Git LFS pointer. Run `git lfs pull`.")
