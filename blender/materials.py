"""What a material's nodes say of its looks, and the culling that Cycles leaves to its shaders."""

import math

import bpy
import numpy as np
from meshes import Surface, values_of

type Material = bpy.types.Material | None
# A larger texture is taken to show something, since Blender hands it over whole, at 16 bytes a pixel.
MAX_READ_PIXELS = 2048 * 2048


def nodes(material: Material, *kinds: str) -> list[bpy.types.Node]:
    return [node for node in material.node_tree.nodes if node.type in kinds] if material and material.node_tree else []


def source(socket: bpy.types.NodeSocket) -> bpy.types.Node | None:
    return socket.links[0].from_node if socket.is_linked else None


def pixels(image: bpy.types.Image | None) -> np.ndarray | None:
    """[N, 4], or None if it is not read."""
    if not image or not 0 < image.size[0] * image.size[1] <= MAX_READ_PIXELS or image.channels != 4:
        return None
    values = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(values)
    return values.reshape(-1, 4)


def alphas(material: Material) -> list[bpy.types.NodeSocket]:
    """An unlit material has its alpha in a mix with a transparent shader, beside one that hides it from light."""
    mixes = [mix.inputs for mix in nodes(material, "MIX_SHADER")]
    kinds = [(inputs[0], *(getattr(source(socket), "type", "") for socket in inputs[:2])) for inputs in mixes]
    unlit = [factor for factor, by, first in kinds if first == "BSDF_TRANSPARENT" and by != "LIGHT_PATH"]
    return unlit + [node.inputs["Alpha"] for node in nodes(material, "BSDF_PRINCIPLED")]


def is_see_through(material: Material) -> bool:
    return any(alpha.is_linked or alpha.default_value < 1 for alpha in alphas(material))


def peak(socket: bpy.types.NodeSocket) -> float:
    """No less than the most that an alpha reaches."""
    if not (node := source(socket)):
        return socket.default_value
    if node.type == "MATH" and node.operation == "MULTIPLY":
        return peak(node.inputs[0]) * peak(node.inputs[1])
    is_texture_alpha = node.type == "TEX_IMAGE" and socket.links[0].from_socket.name == "Alpha"
    return float(values[:, 3].max()) if is_texture_alpha and (values := pixels(node.image)) is not None else 1.0


def is_invisible(material: Material) -> bool:
    return any(peak(alpha) < 0.01 for alpha in alphas(material))


def glows(material: Material) -> bool:
    emissions = [
        (n.inputs["Emission Color"], n.inputs["Emission Strength"]) for n in nodes(material, "BSDF_PRINCIPLED")
    ]
    lit = any(
        power.default_value and (colour.is_linked or any(colour.default_value[:3])) for colour, power in emissions
    )
    return lit or bool(nodes(material, "EMISSION"))


def colour_textures(material: Material) -> list[np.ndarray | None]:
    images = [node.image for node in nodes(material, "TEX_IMAGE") if node.image]
    return [pixels(image) for image in images if not image.colorspace_settings.is_data]


def is_plain(material: Material) -> bool:
    """One colour, but for the soft shades of a baked shadow."""

    def is_blank(values: np.ndarray) -> bool:
        colours = values[:, :3] * values[:, 3:]
        hues = colours - colours.mean(axis=1, keepdims=True)
        return hues.std(axis=0).max() < 0.01 and (np.abs(np.diff(colours[:, 1])) > 0.1).mean() < 0.002

    return all(values is not None and is_blank(values) for values in colour_textures(material))


def brightness(socket: bpy.types.NodeSocket) -> float:
    """About the strongest channel of a colour, where it shows."""
    if not (node := source(socket)):
        return max(socket.default_value[:3])
    if node.type == "MIX" and node.data_type == "RGBA" and node.blend_type == "MULTIPLY":
        return math.prod(brightness(one) for one in node.inputs if one.type == "RGBA")
    if node.type == "TEX_IMAGE" and (values := pixels(node.image)) is not None and values[:, 3].any():
        return np.average(values[:, :3], axis=0, weights=values[:, 3]).max()
    return 1.0


def is_shadow(material: Material) -> bool:
    """See-through and dark."""
    shaders = nodes(material, "BSDF_PRINCIPLED", "EMISSION")
    return is_see_through(material) and all(brightness(shader.inputs[0]) < 0.15 for shader in shaders)


def cull_back_faces(surfaces: list[Surface]) -> None:
    """Hide the back of single-sided materials from the camera.

    An inside-out piece is hidden from light altogether, or whatever it surrounds would stand in the dark.
    """
    for surface in surfaces:
        sided = np.array([bool(material and material.use_backface_culling) for material in surface.materials])
        if sided.any() and (hulls := sided[surface.slots] & surface.inside_out[surface.pieces]).any():
            slots = values_of(surface.mesh.polygons, "material_index", np.int32)
            for slot in np.unique(surface.slots[hulls]):
                slots[surface.faces[hulls & (surface.slots == slot)]] = len(surface.mesh.materials)
                surface.mesh.materials.append(copy := surface.materials[slot].copy())
                cull(copy, from_light=True)
            surface.mesh.polygons.foreach_set("material_index", slots)
    for material in {material for surface in surfaces for material in surface.materials}:
        if material and material.use_backface_culling:
            cull(material, from_light=False)


def cull(material: bpy.types.Material, from_light: bool) -> None:
    tree = material.node_tree
    if not (output := tree.get_output_node("CYCLES")) or not output.inputs["Surface"].is_linked:
        return
    # Shadow rays that never run the shader are faster.
    material.use_transparent_shadow = from_light or is_see_through(material) or bool(nodes(material, "EMISSION"))
    kinds = "NewGeometry", "LightPath", "Math", "BsdfTransparent", "MixShader"
    geometry, path, hidden, clear, mix = (tree.nodes.new(f"ShaderNode{kind}") for kind in kinds)
    tree.links.new(path.outputs["Is Camera Ray"], hidden.inputs[0])
    tree.links.new(geometry.outputs["Backfacing"], hidden.inputs[1])
    # Only the camera, and only from the front, is 1 > 0. The camera from behind is 1 × 1.
    hidden.operation = "GREATER_THAN" if from_light else "MULTIPLY"
    shaders = [output.inputs["Surface"].links[0].from_socket, clear.outputs[0]]
    for socket, into in zip([hidden.outputs[0], *(shaders[::-1] if from_light else shaders)], mix.inputs, strict=True):
        tree.links.new(socket, into)
    tree.links.new(mix.outputs[0], output.inputs["Surface"])
