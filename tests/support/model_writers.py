"""Small model files in the formats that trimesh cannot write. Each covers the middle of a picture from the front."""

import struct

import numpy as np
import trimesh


def write_collada(path, mesh=None, image=None, strips=False, colours=None, first_set=0, effect="", up="Y"):
    """A blue or textured ball."""
    mesh = mesh or trimesh.creation.icosphere(2)
    arrays = {"NORMAL": (mesh.vertex_normals, "XYZ"), "TEXCOORD": (mesh.vertices / 2 + 0.5, "STP")}
    if colours is not None:
        arrays["COLOR"] = np.broadcast_to(colours, mesh.vertices.shape), "RGB"
    inputs = "".join(f'<input semantic="{kind}" source="#{kind}" offset="0" set="{first_set}"/>' for kind in arrays)
    sources = ""
    for name, (rows, columns) in (arrays | {"POSITION": (mesh.vertices, "XYZ")}).items():
        params = "".join(f'<param name="{column}" type="float"/>' for column in columns)
        sources += f"""<source id="{name}">
        <float_array id="{name}s" count="{rows.size}">{" ".join(map(str, rows.ravel()))}</float_array>
        <technique_common><accessor source="#{name}s" count="{len(rows)}" stride="3">{params}</accessor>
        </technique_common></source>"""
    corners = ("</p><p>" if strips else " ").join(" ".join(map(str, face)) for face in mesh.faces)
    tag = "tristrips" if strips else "triangles"
    colour = "<color>0.02 0.02 0.8 1</color>" if colours is None else "<color>0.6 0.6 0.6 1</color>"
    images = sampler = ""
    if image:
        images = f'<library_images><image id="i"><init_from>{image}</init_from></image></library_images>'
        sampler = """<newparam sid="f"><surface type="2D"><init_from>i</init_from></surface></newparam>
        <newparam sid="t"><sampler2D><source>f</source></sampler2D></newparam>"""
        colour = f'<texture texture="t" texcoord="CHANNEL{first_set}"/>'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><up_axis>{up}_UP</up_axis></asset>{images}
<library_effects><effect id="e"><profile_COMMON>{sampler}<technique sid="c"><lambert><diffuse>{colour}</diffuse>{effect}
</lambert></technique></profile_COMMON></effect></library_effects>
<library_materials><material id="paint"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>{sources}
<vertices id="v"><input semantic="POSITION" source="#POSITION"/></vertices>
<{tag} count="{len(mesh.faces)}" material="slot"><input semantic="VERTEX" source="#v" offset="0"/>{inputs}
<p>{corners}</p></{tag}></mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n"><instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="slot" target="#paint"/></technique_common></bind_material></instance_geometry></node>
</visual_scene></library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>""")
    return path


def write_3ds(path, texture):
    """A textured triangle that stands on Z."""

    def chunk(kind, *parts):
        return struct.pack("<HI", kind, 6 + len(body := b"".join(parts))) + body

    texture_map = chunk(0xA200, chunk(0xA300, texture.encode(), b"\0"))
    material = chunk(0xAFFF, chunk(0xA000, b"paint\0"), texture_map)
    points = chunk(0x4110, struct.pack("<H9f", 3, -1, 0, 0, 1, 0, 0, 0, 0, 2))
    coordinates = chunk(0x4140, struct.pack("<H6f", 3, 0, 0, 1, 0, 0.5, 1))
    faces = chunk(0x4120, struct.pack("<5H", 1, 0, 1, 2, 0), chunk(0x4130, b"paint\0", struct.pack("<2H", 1, 0)))
    shape = chunk(0x4000, b"shape\0", chunk(0x4100, points, coordinates, faces))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(chunk(0x4D4D, chunk(0x3D3D, material, shape)))
    return path


def node(name, *values, inside=()):
    return name, values, inside


def write_fbx(path, material=None, texture=None, colour=None, as_text=False, visible=True, slots=("DiffuseColor",)):
    """A square pyramid, as Blender 2.79 wrote it. `colour` is that of its vertices."""
    mapping = [node("MappingInformationType", "ByPolygonVertex"), node("ReferenceInformationType", "IndexToDirect")]
    corners = np.array([0, 1, 2] * 4, "<i4")
    coordinates = [node("Name", "uv"), *mapping, node("UV", np.array([0, 0, 1, 0, 0.5, 1])), node("UVIndex", corners)]
    one_material = [node("MappingInformationType", "AllSame"), mapping[1], node("Materials", corners[:1])]
    geometry = [
        node("Vertices", np.array([(-1, 0, -1), (1, 0, -1), (1, 0, 1), (-1, 0, 1), (0, 2, 0)], float).ravel()),
        node("PolygonVertexIndex", np.array([1, 0, ~4, 2, 1, ~4, 3, 2, ~4, 0, 3, ~4], "<i4")),
        node("LayerElementUV", 0, inside=coordinates),
        node("LayerElementMaterial", 0, inside=one_material),
    ]
    if colour:
        colours = [node("Colors", np.array([*colour, 1.0] * 3)), node("ColorIndex", corners)]
        geometry.append(node("LayerElementColor", 0, inside=[node("Name", "colours"), *mapping, *colours]))
    material = material or {"DiffuseColor": (0.8, 0.8, 0.8)}
    paint = node("Properties70", inside=[node("P", name, "Color", "", "A", *rgb) for name, rgb in material.items()])
    shown = node("Properties70", inside=[node("P", "Visibility", "Visibility", "", "A", float(visible))])
    objects = [
        node("Geometry", np.int64(1), "shape\0\1Geometry", "Mesh", inside=geometry),
        node("Model", np.int64(2), "shape\0\1Model", "Mesh", inside=[node("Version", 232), shown]),
        node("Material", np.int64(3), "skin\0\1Material", "", inside=[node("ShadingModel", "Phong"), paint]),
    ]
    links = [node("C", "OO", *np.int64(pair)) for pair in [(2, 0), (1, 2), (3, 2)]]
    if texture is not None:
        names = [node("FileName", texture), node("RelativeFilename", texture)]
        objects.append(node("Texture", np.int64(4), "skin\0\1Texture", "", inside=names))
        links += [node("C", "OP", np.int64(4), np.int64(3), slot) for slot in slots]
    axes = [node("P", f"{name}Axis", "int", "Integer", "", axis) for axis, name in enumerate(["Coord", "Up", "Front"])]
    creator = node("Creator", "Blender (stable FBX IO) - 2.79 (sub 0) - 3.7.17")
    tree = [
        node("FBXHeaderExtension", inside=[node("FBXVersion", 7400), creator]),
        node("GlobalSettings", inside=[node("Properties70", inside=axes)]),
        node("Objects", inside=objects),
        node("Connections", inside=links),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    binary = b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400) + binary_nodes(tree, 27) + bytes(160)
    path.write_bytes(f"; FBX 7.4.0 project file\n{text_nodes(tree)}".encode() if as_text else binary)
    return path


def text_nodes(tree):
    def text(value):
        if isinstance(value, np.ndarray):
            return f"*{len(value)} {{\na: {','.join(map(str, value))}\n}}"
        return f'"{"::".join(value.split("\0\1")[::-1])}"' if isinstance(value, str) else str(value)

    return "".join(
        f"{name}: {', '.join(map(text, values))}" + (f" {{\n{text_nodes(inside)}}}\n" if inside else "\n")
        for name, values, inside in tree
    )


def binary_nodes(tree, start):
    def packed(value):
        if isinstance(value, str):
            return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
        if isinstance(value, np.ndarray):
            code = b"i" if value.dtype.kind == "i" else b"d"
            return code + struct.pack("<III", len(value), 0, value.nbytes) + value.tobytes()
        code, layout = {int: (b"I", "<i"), float: (b"D", "<d"), np.int64: (b"L", "<q")}[type(value)]
        return code + struct.pack(layout, value)

    data = b""
    for name, values, inside in tree:
        own = b"".join(map(packed, values))
        end = start + len(data) + 13 + len(name) + len(own)
        below = binary_nodes(inside, end) if inside else b""
        data += struct.pack("<IIIB", end + len(below), len(values), len(own), len(name)) + name.encode() + own + below
    return data + bytes(13)


def write_ply(path, on_vertices=(), on_faces=(), comments=(), triangles=False):
    """A square. Each further property is its declaration and its value, which all the rows share."""
    faces = ["3 0 1 2", "3 0 2 3"] if triangles else ["4 0 1 2 3"]
    lines = ["ply", "format ascii 1.0", *(f"comment {comment}" for comment in comments), "element vertex 4"]
    lines += [f"property {name}" for name in ["float x", "float y", "float z", *dict(on_vertices)]]
    lines.append(f"element face {len(faces)}")
    lines += [f"property {name}" for name in ["list uchar int vertex_indices", *dict(on_faces)]]
    lines.append("end_header")
    for rows, extra in (["0 0 0", "1 0 0", "1 1 0", "0 1 0"], on_vertices), (faces, on_faces):
        lines += [" ".join([row, *map(str, dict(extra).values())]) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, ""]))
    return path
