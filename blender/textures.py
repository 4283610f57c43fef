"""Checking the pictures that materials use. Cycles would paint a missing or broken one magenta."""

import io
from contextlib import suppress
from pathlib import Path

import bpy
import OpenImageIO
from PIL import Image, UnidentifiedImageError
from side_files import SideFiles
from unusable import Unusable, check_pixels

COLOUR_INPUTS = {"Base Color", "Alpha", "Emission Color", "Color", "Factor"}
# Pillow reads these, and Cycles does not.
CONVERTED = {"GIF", "PCX"}


def check_textures(sides: SideFiles, max_pixels: int) -> list[str]:
    """A map that holds no colour, such as a bump map, is not worth the object: it is dropped, with a note."""
    notes = []
    for image in [image for image in bpy.data.images if image.type == "IMAGE" and image.users]:
        problem = None if image.packed_file else sides.problems.get(image.filepath)
        if problem := problem or find_damage(image, max_pixels):
            links = list(shader_links(image))
            # A file that names no picture at all has only an empty slot.
            if (sides.found or image.packed_file) and any(link.to_socket.name in COLOUR_INPUTS for _, link in links):
                raise Unusable(problem)
            for tree, link in dict.fromkeys(links):
                tree.links.remove(link)
            notes.append(f"{problem.rpartition('. ')[0]}, and is shown without it")
    if not any(image.type == "IMAGE" and image.users for image in bpy.data.images):
        unused = [side["file"] for side in sides.found if side["file"] and is_picture(side["file"])]
        notes += [f"names the texture {Path(file).name!r}, which none of its faces uses" for file in unused[:1]]
    return notes


def is_picture(file: str) -> bool:
    return Path(file).suffix.lower() in Image.registered_extensions()


def shader_links(image: bpy.types.Image) -> list[tuple[bpy.types.NodeTree, bpy.types.NodeLink]]:
    """The links by which it reaches a shader."""
    found = []
    for tree in (material.node_tree for material in bpy.data.materials if material.node_tree):
        nodes = [node for node in tree.nodes if getattr(node, "image", None) == image]
        while nodes:
            for link in (link for output in nodes.pop().outputs for link in output.links):
                if any(output.type == "SHADER" for output in link.to_node.outputs) or not link.to_node.outputs:
                    found.append((tree, link))
                else:
                    nodes.append(link.to_node)
    return found


def content_of(image: bpy.types.Image) -> bytes:
    return image.packed_file.data if image.packed_file else Path(image.filepath).read_bytes()


def choose_opacity_channels() -> None:
    """OBJ and FBX do not say whether an opacity map is a picture's alpha or a grey mask."""
    for tree in (material.node_tree for material in bpy.data.materials if material.node_tree):
        links = [link for link in tree.links if getattr(link.from_node, "image", None)]
        colour_maps = [link.from_node.image.filepath for link in links if link.to_socket.name == "Base Color"]
        for node, socket in [(link.from_node, link.to_socket) for link in links if link.to_socket.name == "Alpha"]:
            with suppress(OSError, NotImplementedError), Image.open(io.BytesIO(content_of(node.image))) as picture:
                is_opaque = picture.convert("RGBA").getchannel("A").getextrema() == (255, 255)
                is_mask = is_opaque and node.image.filepath not in colour_maps
                if is_mask:
                    node.image = node.image.copy()
                    node.image.colorspace_settings.is_data = True
                tree.links.new(node.outputs["Color" if is_mask else "Alpha"], socket)


def find_damage(image: bpy.types.Image, max_pixels: int) -> str | None:
    """Its size is checked before it is decoded."""
    content = content_of(image)
    Image.MAX_IMAGE_PIXELS = None
    try:
        with Image.open(io.BytesIO(content)) as picture:
            check_pixels(*picture.size, max_pixels)
            if picture.format in CONVERTED:
                picture.convert("RGBA").save(plain := io.BytesIO(), "TIFF")
                image.source = "FILE"
                image.pack(data=plain.getvalue(), data_len=len(plain.getvalue()))
            # Both find a truncated file without the cost of decoding it in full.
            elif picture.format == "PNG":
                picture.verify()
            else:
                picture.draft(None, (1, 1))
                picture.load()
            return None
    except (UnidentifiedImageError, NotImplementedError):
        # Blender reads more formats than Pillow, such as OpenEXR.
        Path(bpy.app.tempdir, "texture").write_bytes(content)
        if header := OpenImageIO.ImageInput.open(str(Path(bpy.app.tempdir, "texture"))):
            check_pixels(header.spec().width, header.spec().height, max_pixels)
            if image.size[0]:
                return None
    except (OSError, SyntaxError, ValueError):
        pass
    name = image.name if image.packed_file else Path(image.filepath).name
    return f"has a damaged texture, {name!r}. Export or download it again."
