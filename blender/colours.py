"""Colour that an importer reads and then does not show."""

import bpy
import numpy as np
from meshes import values_of

# Exporters write a grey at least this light where the author chose no material.
DEFAULT_GREY = 0.4


def new_matte_material(name: str, source: str) -> tuple[bpy.types.Material, bpy.types.Node]:
    """With the node that gives its colour. Matte, since a scan's colours already hold its highlights."""
    material = bpy.data.materials.new(name)
    tree = material.node_tree
    colours, matte = tree.nodes.new(source), tree.nodes.new("ShaderNodeBsdfDiffuse")
    tree.links.new(colours.outputs["Color"], matte.inputs["Color"])
    tree.links.new(matte.outputs["BSDF"], tree.nodes["Material Output"].inputs["Surface"])
    return material, colours


def is_placeholder(material: bpy.types.Material | None) -> bool:
    """No material, or the one that the glTF importer makes up for vertex colours."""
    if material is None:
        return True
    kinds = {node.type for node in material.node_tree.nodes} if material.node_tree else set()
    return material.name == "DefaultMaterial" and kinds == {"ATTRIBUTE", "BSDF_PRINCIPLED", "OUTPUT_MATERIAL"}


def show_vertex_colours(mesh: bpy.types.Mesh, tint_materials: bool) -> None:
    """`tint_materials` is for the formats that do not say how vertex colours and a material combine."""
    if not mesh.color_attributes or not mesh.polygons:
        return
    layer = mesh.color_attributes[0]
    colours = values_of(layer.data, "color_srgb", np.float32, 4)
    if colours[:, :3].max() > 2:
        # An OBJ's colours can also run to 255.
        colours[:, :3] /= 255
        layer.data.foreach_set("color_srgb", colours.ravel())
    if not mesh.materials:
        mesh.materials.append(None)
    if layer.domain == "POINT":
        colours = colours[values_of(mesh.loops, "vertex_index")]
    slots = np.repeat(values_of(mesh.polygons, "material_index"), values_of(mesh.polygons, "loop_total"))
    for slot, material in enumerate(mesh.materials):
        own = colours[slots == slot, :3]
        if is_placeholder(material):
            mesh.materials[slot], node = new_matte_material("vertex colours", "ShaderNodeVertexColor")
            node.layer_name = layer.name
        # One even white or black is what an exporter writes where nothing was painted.
        elif tint_materials and own.size and np.ptp(own) > 0.01:
            mesh.materials[slot] = tinted(material, layer.name)


def tinted(material: bpy.types.Material, layer: str) -> bpy.types.Material:
    """A textured material is left alone: there, vertex colours are a copy of the texture or a game's masks."""
    shader = next((node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED"), None)
    if not shader or shader.inputs["Base Color"].is_linked:
        return material
    own = np.array(shader.inputs["Base Color"].default_value)[:3]
    is_default = np.ptp(own) < 0.01 and not 0 < own[0] < DEFAULT_GREY
    material = material.copy()
    tree = material.node_tree
    colours, product = tree.nodes.new("ShaderNodeVertexColor"), tree.nodes.new("ShaderNodeVectorMath")
    colours.layer_name, product.operation = layer, "MULTIPLY"
    product.inputs[1].default_value = (1, 1, 1) if is_default else own
    tree.links.new(colours.outputs["Color"], product.inputs[0])
    tree.links.new(product.outputs["Vector"], tree.nodes[shader.name].inputs["Base Color"])
    return material


def unmapped_textures(mesh: bpy.types.Mesh) -> bool:
    trees = [material.node_tree for material in mesh.materials if material and material.node_tree]
    is_textured = any(node.type == "TEX_IMAGE" for tree in trees for node in tree.nodes)
    return is_textured and bool(mesh.polygons) and not mesh.uv_layers
