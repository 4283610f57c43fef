"""Colour that an importer reads and then does not show."""

import bpy


def is_placeholder(material: bpy.types.Material | None) -> bool:
    """No material, or the one that the glTF importer makes up for vertex colours."""
    if material is None:
        return True
    kinds = {node.type for node in material.node_tree.nodes} if material.node_tree else set()
    return material.name == "DefaultMaterial" and kinds == {"VERTEX_COLOR", "BSDF_PRINCIPLED", "OUTPUT_MATERIAL"}


def show_vertex_colours(mesh: bpy.types.Mesh) -> None:
    """Matte, since a scan's colours already hold its highlights."""
    if not mesh.color_attributes or not all(map(is_placeholder, mesh.materials)):
        return
    material = bpy.data.materials.new("vertex colours")
    tree = material.node_tree
    colours, matte = tree.nodes.new("ShaderNodeVertexColor"), tree.nodes.new("ShaderNodeBsdfDiffuse")
    colours.layer_name = mesh.color_attributes[0].name
    tree.links.new(colours.outputs["Color"], matte.inputs["Color"])
    tree.links.new(matte.outputs["BSDF"], tree.nodes["Material Output"].inputs["Surface"])
    mesh.materials.clear()
    mesh.materials.append(material)
