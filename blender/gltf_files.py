"""A glTF rewritten so that Blender can read it. The bpy wheel lacks the bridges to its own decoders."""

import base64
import ctypes
import io
import json
import struct
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import bpy
import DracoPy
import numpy as np
from PIL import Image
from side_files import SideFiles
from unusable import Unusable, check_pixels

DRACO, BASIS = "KHR_draco_mesh_compression", "KHR_texture_basisu"
AVIF = "EXT_texture_avif"
MESHOPT = "EXT_meshopt_compression", "KHR_meshopt_compression"
COMPRESSIONS = {DRACO, BASIS, AVIF, *MESHOPT}
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
UNSIGNED_INT = 5125
MESHOPT_MODES = {"ATTRIBUTES": "VertexBuffer", "TRIANGLES": "IndexBuffer", "INDICES": "IndexSequence"}
MESHOPT_FILTERS = {"OCTAHEDRAL": "Oct", "QUATERNION": "Quat", "EXPONENTIAL": "Exp", "COLOR": "Color"}
KTX_LOAD_IMAGE_DATA, KTX_RGBA32 = 1, 13


@cache
def bundled_library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(next(Path(bpy.utils.resource_path("LOCAL")).parent.glob(f"lib/lib{name}.*"))))


class GltfDocument:
    def __init__(self, path: Path, sides: SideFiles) -> None:
        content = memoryview(path.read_bytes())
        self.sides = sides
        self.buffers: dict[int, Any] = {}
        if content[:4] == b"glTF":
            end = 20 + struct.unpack_from("<I", content, 12)[0]
            content, binary = content[20:end], content[end + 8 :]
            if binary:
                self.buffers[0] = binary
        self.tree = json.loads(str(content, "utf-8-sig", "replace"))

    def content(self, uri: str) -> bytes:
        if uri not in self.sides.named:
            return base64.b64decode(uri.partition(",")[2])
        if problem := self.sides.named[uri]["problem"]:
            raise Unusable(problem)
        return Path(self.sides.named[uri]["file"]).read_bytes()

    def span(self, view: dict[str, Any]) -> bytes:
        index, start = view["buffer"], view.get("byteOffset", 0)
        if index not in self.buffers:
            self.buffers[index] = self.content(self.tree["buffers"][index]["uri"])
        return bytes(self.buffers[index][start : start + view["byteLength"]])

    def add_buffer(self, content: bytes) -> dict[str, int]:
        buffers = self.tree.setdefault("buffers", [])
        self.buffers[len(buffers)] = content
        buffers.append({"byteLength": len(content)})
        return {"buffer": len(buffers) - 1, "byteOffset": 0, "byteLength": len(content)}

    def add_view(self, content: bytes) -> int:
        self.tree.setdefault("bufferViews", []).append(self.add_buffer(content))
        return len(self.tree["bufferViews"]) - 1

    def write(self, folder: Path) -> Path:
        for entry in [*self.tree.get("buffers", []), *self.tree.get("images", [])]:
            if entry.get("uri") in self.sides.named:
                entry["uri"] = quote(self.sides.place(self.sides.named[entry["uri"]]))
        for index, content in self.buffers.items():
            (folder / f"{index}.bin").write_bytes(content)
            self.tree["buffers"][index]["uri"] = f"{index}.bin"
        (folder / "model.gltf").write_text(json.dumps(self.tree))
        return folder / "model.gltf"


def decompress(gltf: GltfDocument, max_pixels: int) -> None:
    tree = gltf.tree
    for view in tree.get("bufferViews", []):
        for name in MESHOPT:
            if packed := view.get("extensions", {}).pop(name, None):
                view.update(gltf.add_buffer(decode_meshopt(gltf.span(packed), packed)))
    for mesh in tree.get("meshes", []):
        for primitive in mesh["primitives"]:
            if packed := primitive.get("extensions", {}).pop(DRACO, None):
                decode_draco(gltf, primitive, packed)
    for texture in tree.get("textures", []):
        if packed := texture.get("extensions", {}).pop(AVIF, None):
            texture.setdefault("source", packed["source"])
        if (packed := texture.get("extensions", {}).pop(BASIS, None)) and "source" not in texture:
            texture["source"] = packed["source"]
            image = tree["images"][packed["source"]]
            if image.get("mimeType") != "image/tiff":
                uri = image.pop("uri", None)
                content = gltf.content(uri) if uri else gltf.span(tree["bufferViews"][image["bufferView"]])
                image.update(bufferView=gltf.add_view(decode_ktx(content, max_pixels)), mimeType="image/tiff")
    for key in "extensionsUsed", "extensionsRequired":
        tree[key] = [name for name in tree.get(key, []) if name not in COMPRESSIONS]


def decode_meshopt(content: bytes, packed: dict[str, Any]) -> bytes:
    library = bundled_library("meshoptimizer")
    count, stride, mode = packed["count"], packed["byteStride"], packed["mode"]
    # The library takes this for granted.
    if stride not in (range(4, 257, 4) if mode == "ATTRIBUTES" else (2, 4)) or (mode == "TRIANGLES" and count % 3):
        raise ValueError("damaged meshopt data")
    plain = ctypes.create_string_buffer(count * stride)
    shape = ctypes.c_size_t(count), ctypes.c_size_t(stride)
    if library[f"meshopt_decode{MESHOPT_MODES[mode]}"](plain, *shape, content, ctypes.c_size_t(len(content))):
        raise ValueError("damaged meshopt data")
    if name := MESHOPT_FILTERS.get(packed.get("filter", "")):
        library[f"meshopt_decodeFilter{name}"](plain, *shape)
    return plain.raw


def decode_draco(gltf: GltfDocument, primitive: dict[str, Any], packed: dict[str, Any]) -> None:
    accessors = gltf.tree["accessors"]
    try:
        mesh = DracoPy.decode(gltf.span(gltf.tree["bufferViews"][packed["bufferView"]]))
    except (DracoPy.FileTypeException, DracoPy.EncodingFailedException) as error:
        raise ValueError("damaged Draco data") from error

    def add_accessor(like: dict[str, Any], values: np.ndarray) -> int:
        view = gltf.add_view(values.astype(COMPONENTS[like["componentType"]]).tobytes())
        accessors.append(like | {"bufferView": view, "byteOffset": 0, "count": len(values)})
        return len(accessors) - 1

    for name, number in packed["attributes"].items():
        values = mesh.get_attribute_by_unique_id(number)["data"]
        primitive["attributes"][name] = add_accessor(accessors[primitive["attributes"][name]], values)
    if isinstance(mesh, DracoPy.DracoMesh):
        indices = add_accessor({"componentType": UNSIGNED_INT, "type": "SCALAR"}, np.ravel(mesh.faces))
        primitive.update(indices=indices, mode=4)


def decode_ktx(content: bytes, max_pixels: int) -> bytes:
    """Basis Universal to an uncompressed TIFF, which is quick to write."""
    width, height = struct.unpack_from("<II", content, 20)
    check_pixels(width, height, max_pixels)
    library, texture, offset = bundled_library("ktx"), ctypes.c_void_p(), ctypes.c_size_t()
    library.ktxTexture_GetData.restype = ctypes.c_void_p
    size = ctypes.c_size_t(len(content))
    if library.ktxTexture2_CreateFromMemory(content, size, KTX_LOAD_IMAGE_DATA, ctypes.byref(texture)):
        raise ValueError("damaged KTX2 texture")
    try:
        if library.ktxTexture2_TranscodeBasis(texture, KTX_RGBA32, 0):
            raise Unusable("has a KTX2 texture that is not Basis Universal. Convert it with `ktx extract`.")
        library.ktxTexture2_GetImageOffset(texture, 0, 0, 0, ctypes.byref(offset))
        pixels = ctypes.string_at(library.ktxTexture_GetData(texture) + offset.value, 4 * width * height)
    finally:
        library.ktxTexture2_Destroy(texture)
    Image.frombytes("RGBA", (width, height), pixels).save(file := io.BytesIO(), "TIFF")
    return file.getvalue()
