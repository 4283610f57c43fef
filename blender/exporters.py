"""Converts a GLB that the project wrote to USDZ or FBX."""

from pathlib import Path
from typing import Any

import blenderproc as bproc
import bpy
from pxr import Tf


def convert(request: dict[str, Any]) -> dict[str, Any]:
    source, target = Path(request["source"]), Path(request["target"])
    bproc.clean_up()
    bpy.ops.import_scene.gltf(filepath=str(source), merge_vertices=True)
    # Both exporters take a texture from a file, and engines unpack it under this name.
    [image] = [image for image in bpy.data.images if image.packed_file]
    texture = source.with_suffix(".png")
    texture.write_bytes(image.packed_file.data)
    image.filepath_raw, image.name = str(texture), texture.stem
    image.unpack(method="REMOVE")
    if target.suffix == ".usdz":
        export_usdz(target, source.stem)
    else:
        export_fbx(target)
    return {}


class DisplayNames(bpy.types.USDHook):
    """Readers before USD 24.03 refuse a prim whose name is not ASCII, so the real name is its display name."""

    bl_idname = bl_label = "display_names"

    @staticmethod
    def on_export(context: Any) -> bool:
        for prim in context.get_stage().Traverse():
            if name := prim.GetAttribute("userProperties:blender:object_name"):
                prim.SetDisplayName(name.Get())
        return True


def export_usdz(target: Path, root: str) -> None:
    if not DisplayNames.is_registered:
        bpy.utils.register_class(DisplayNames)
    bpy.ops.wm.usd_export(
        filepath=str(target),
        selected_objects_only=True,
        convert_world_material=False,
        convert_orientation=True,
        export_global_up_selection="Y",
        export_global_forward_selection="NEGATIVE_Z",
        root_prim_path=f"/{Tf.MakeValidIdentifier(root)}",
        allow_unicode=False,
    )


def export_fbx(target: Path) -> None:
    bpy.ops.export_scene.fbx(
        filepath=str(target),
        use_selection=True,
        path_mode="COPY",
        embed_textures=True,
        bake_anim=False,
        mesh_smooth_type="FACE",
        # Otherwise engines show the node scaled by 100 and turned by 90°.
        apply_scale_options="FBX_SCALE_ALL",
        bake_space_transform=True,
    )
