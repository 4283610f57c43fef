"""Files as their programs write them. Each is red in its middle, if nothing was lost."""

import json
import struct
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from mvrag.common import Rejected
from mvrag.config import RenderSettings
from mvrag.rendering.model_files import check_model
from mvrag.views import Camera
from tests.support.model_writers import write_3ds, write_collada, write_fbx, write_ply

FRONT = [Camera(0, 0, 2, 30)]
RED = {"DiffuseColor": (0.8, 0.01, 0.01)}
SQUARE = "v 0 0 0{0}\nv 1 0 0{0}\nv 1 1 0{0}\nv 0 1 0{0}\nvt .5 .5\n{1}\nf 1/1 2/1 3/1 4/1"


@pytest.fixture
def red(rendered, tmp_path):
    """Assert that a model is red. There is a red texture, maps/skin.png."""
    (tmp_path / "maps").mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "maps/skin.png")

    def check(model):
        *colour, alpha = rendered(model, FRONT, root=tmp_path, size=24)[0, 11:14, 11:13].mean(axis=(0, 1))
        assert colour[0] > 170 and max(colour[1:]) < 100 and alpha == 255

    return check


@pytest.fixture
def notes(blender, rendered, monkeypatch):
    def of(model):
        replies, ask = [], blender.ask
        monkeypatch.setattr(blender, "ask", lambda *request: replies.append(ask(*request)) or replies[-1])
        rendered(model, FRONT, size=24)
        return " ".join(replies[-1]["notes"])

    return of


def write_obj(folder, library, use="usemtl skin", colour="", first="mtllib paint.mtl"):
    folder.mkdir(exist_ok=True)
    (folder / "paint.mtl").write_text(library)
    (folder / "square.obj").write_text(f"{first}\n{SQUARE.format(colour, use)}")
    return folder / "square.obj"


def write_box(folder, edit):
    """A glTF whose one texture is skin.png."""
    box = trimesh.creation.box()
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (1, 1)), metallicFactor=0)
    box.visual = trimesh.visual.TextureVisuals(uv=box.vertices[:, :2] + 0.5, material=material)
    gltf = json.loads(trimesh.exchange.gltf.export_gltf(box, embed_buffers=True)["model.gltf"])
    folder.mkdir(exist_ok=True)
    (folder / "box.gltf").write_text(json.dumps(gltf | edit(gltf)))
    return folder / "box.gltf"


TEXTURED = {
    "obj": lambda folder, name: write_obj(folder, f"newmtl skin\nmap_Kd {name}"),
    "fbx": lambda folder, name: write_fbx(folder / "a.fbx", texture=name),
    "ascii fbx": lambda folder, name: write_fbx(folder / "a.fbx", texture=name, as_text=True),
    "dae": lambda folder, name: write_collada(folder / "a.dae", image=name),
    "3ds": lambda folder, name: write_3ds(folder / "a.3ds", name),
    "ply": lambda folder, name: write_ply(folder / "a.ply", {"float s": 0, "float t": 0}, (), [f"TextureFile {name}"]),
    "gltf": lambda folder, name: write_box(folder, lambda gltf: {"images": [{"uri": name}]}),
}


@pytest.mark.parametrize("write", TEXTURED.values(), ids=TEXTURED)
def test_every_format_finds_its_texture_and_names_one_that_is_missing(red, tmp_path, write):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "maps/crème brûlée.png")
    for name in r"D:\work\Skin.PNG", r"file://..\maps\crème brûlée.png":
        red(write(tmp_path / "source", name))
    with pytest.raises(Rejected, match=r"needs 'gone\.png', which is missing"):
        red(write(tmp_path / "source", r"maps\gone.png"))


@pytest.mark.parametrize("write", TEXTURED.values(), ids=TEXTURED)
def test_every_format_reads_its_texture_as_srgb(rendered, tmp_path, write):
    Image.new("RGB", (8, 8), (100, 100, 100)).save(tmp_path / "grey.png")
    [picture] = rendered(write(tmp_path, "grey.png"), FRONT, size=24)
    # Taken as linear, it would be about 160.
    assert 80 < picture[10:15, 11:13, :3].mean() < 125


@pytest.mark.parametrize(
    ("library", "changes"),
    [
        ("newmtl skin\nmap_kd skin.png", {}),
        ("newmtl skin\nmap_Kd skin.png", {"use": ""}),
        ("map_Ka skin.png", {"use": ""}),
        ("\ufeffnewmtl Old_Skin\r\nKd 0,8 0 0\r\nmap_Kd .\r\nnewmtl other\r\n", {"use": "usemtl old skin"}),
        ("newmtl skin\nmap_Kd -s 2 2 -clamp on skin.png -o 0 0 0 # oak\nnewmtl unused\nmap_Kd gone.png", {}),
        ("newmtl skin\nKd 1 0 0", {"first": "\ufeffmtllib gone.mtl paint.mtl\n# mtllib old.mtl"}),
        ("newmtl skin\nKd .75 .75 .75", {"colour": " 1 0 0"}),
        ("newmtl skin\nKd 1 1 1", {"colour": " 220 10 10"}),
        ("newmtl skin\nKd 1 0 0", {"colour": " 0 0 0"}),
        ("newmtl skin\nmap_Kd skin.png", {"colour": " 0 1 0"}),
        ("", {"colour": " 1 0 0", "use": "v 0 0 0 nan nan nan\nv 0 .1 0\nf 1 5 6"}),
    ],
)
def test_an_obj_keeps_its_colour(red, tmp_path, library, changes):
    red(write_obj(tmp_path, library, **changes))


def test_each_library_finds_the_textures_beside_it(red, tmp_path):
    (tmp_path / "maps/my skins.mtl").write_text("newmtl skin\nmap_Kd skin.png")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "skin.png")
    red(write_obj(tmp_path, "newmtl other\nmap_Kd skin.png", first=r"mtllib paint.mtl maps\my skins.mtl"))


def channels(kind, values, prefix=""):
    return {f"{kind} {prefix}{name}": value for name, value in zip(("red", "green", "blue"), values, strict=True)}


@pytest.mark.parametrize(
    "properties",
    [
        {"on_vertices": channels("uchar", (230, 0, 0))},
        {"on_vertices": channels("float", (0.9, 0, 0))},
        {"on_vertices": channels("ushort", (60000, 300, 300))},
        {"on_vertices": channels("uchar", (230, 0, 0), "diffuse_")},
        {"on_vertices": channels("uchar", (230, 0, 0)), "comments": ["TextureFile stale.png"]},
        {"on_faces": channels("uchar", (230, 0, 0))},
        {"on_faces": channels("uchar", (230, 0, 0)), "on_vertices": channels("uchar", (192, 192, 192))},
        {"on_vertices": {"float texture_u": 0.5, "float texture_v": 0.5}, "comments": ["TextureFile skin.png"]},
        {
            "on_faces": {"list uchar float texcoord": "6 0 0 1 0 1 1", "int texnumber": 1},
            "comments": ["TextureFile blue.png", "TextureFile skin.png"],
            "triangles": True,
        },
    ],
)
def test_a_ply_keeps_its_colour(red, tmp_path, properties):
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "blue.png")
    red(write_ply(tmp_path / "square.ply", **properties))


def test_each_face_of_a_binary_ply_has_its_own_colour(rendered, tmp_path):
    box = trimesh.creation.box().subdivide()
    box.visual.face_colors = np.where(box.triangles_center[:, 1:2] > 0, [255, 0, 0, 255], [0, 0, 255, 255])
    box.export(tmp_path / "box.ply")
    [picture] = rendered(tmp_path / "box.ply", FRONT)
    assert [picture[row, 24, :3].argmax() for row in (21, 26)] == [0, 2]


@pytest.mark.parametrize(
    ("header", "word"), [(b"", 0xFC00), (b"COLOR=\0\0\xff\xff", 0x1F), (b"COLOR=\xff\0\0\xff", 0x8000)]
)
def test_an_stl_keeps_its_colour(red, tmp_path, header, word):
    content = bytearray(trimesh.creation.box().export(file_type="stl"))
    content[:80] = header.ljust(80)
    np.frombuffer(content, "<u2", offset=84)[24::25] = word
    (tmp_path / "box.stl").write_bytes(content)
    red(tmp_path / "box.stl")


@pytest.mark.parametrize(
    "options",
    [
        {"material": RED, "as_text": True},
        {"material": RED | {"TransparentColor": (1.0, 1.0, 1.0)}},
        {"colour": (1.0, 0.0, 0.0)},
        {"material": RED, "texture": ""},
        {"texture": "skin.png", "slots": ["DiffuseColor", "TransparentColor"]},
    ],
)
def test_an_fbx_keeps_its_colour(red, tmp_path, options):
    red(write_fbx(tmp_path / "pyramid.fbx", **options))


@pytest.mark.parametrize("mode", ["L", "RGBA"])
def test_an_opacity_map_is_a_mask_or_an_alpha_channel(rendered, tmp_path, mode):
    Image.new(mode, (8, 8), 128 if mode == "L" else (0, 0, 0, 128)).save(tmp_path / "veil.png")
    [picture] = rendered(write_obj(tmp_path, "newmtl skin\nmap_d veil.png"), FRONT)
    assert picture[16:32, 16:32, 3].mean() == pytest.approx(128, abs=12)


def test_what_an_fbx_hides_is_not_shown(rendered, tmp_path):
    with pytest.raises(Rejected, match=r"no faces|invisible|hid"):
        rendered(write_fbx(tmp_path / "pyramid.fbx", visible=False))


@pytest.mark.parametrize(
    "options",
    [
        {"image": "skin.png", "strips": True},
        {"image": "skin.png", "first_set": 1},
        {"colours": (1, 0, 0)},
        {"colours": (0, 0, 0), "image": "skin.png"},
        {
            "image": "skin.png",
            "effect": "<transparent><color>1 1 1 1</color></transparent><transparency><float>0</float></transparency>",
        },
    ],
)
def test_a_dae_keeps_its_colour(red, tmp_path, options):
    red(write_collada(tmp_path / "ball.dae", **options))


def test_a_dae_with_degenerate_faces_renders_every_time(red, tmp_path):
    ball = trimesh.creation.icosphere(3)
    mesh = trimesh.Trimesh(ball.vertices, np.r_[ball.faces, [[0, 0, 1], [5, 7, 5]] * 16], process=False)
    for _ in range(3):
        red(write_collada(tmp_path / "ball.dae", mesh, image="skin.png"))


def test_a_dae_stands_on_its_own_up_axis_with_its_texture_upright(rendered, tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).resize((8, 8), Image.NEAREST).save(tmp_path / "two.png")
    [ball] = rendered(write_collada(tmp_path / "ball.dae", image="two.png", first_set=1), FRONT)
    assert [ball[row, 24, :3].argmax() for row in (14, 34)] == [0, 2]
    [cone] = rendered(write_collada(tmp_path / "cone.dae", trimesh.creation.cone(1, 2), up="Z"), FRONT)
    widths = (cone[..., 3] > 0).sum(axis=1)
    assert widths[32] > widths[16] > 0


@pytest.mark.parametrize("kind", ["constant", "uniform"])
def test_a_usdz_keeps_its_display_colour(red, tmp_path, kind):
    with zipfile.ZipFile(tmp_path / "square.usdz", "w") as package:
        package.writestr(
            "square.usda",
            f"""#usda 1.0
            (upAxis = "Y")
            def Mesh "square" {{
                int[] faceVertexCounts = [4]
                int[] faceVertexIndices = [0, 1, 2, 3]
                point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
                color3f[] primvars:displayColor = [(1, 0, 0)] (interpolation = "{kind}")
            }}""",
        )
    red(tmp_path / "square.usdz")


@pytest.mark.parametrize(
    ("name", "mode", "kind"),
    [
        ("a.gif", "P", "GIF"),
        ("a.png", "RGB", "JPEG"),
        ("a.jpg", "CMYK", "JPEG"),
        ("a.bmp", "P", "BMP"),
        ("a.dds", "RGB", "DDS"),
        ("a.webp", "RGB", "WEBP"),
    ],
)
def test_a_texture_may_be_any_common_picture(red, tmp_path, name, mode, kind):
    Image.new("RGB", (8, 8), "red").convert(mode).save(tmp_path / name, kind)
    red(TEXTURED["obj"](tmp_path, name))


def test_a_ktx2_texture_is_decoded(red, tmp_path):
    flat_red_block = (0x17 | 255 << 5 | 255 << 29).to_bytes(16, "little")
    uastc = struct.pack("<IIHH4B4B8BHBB4BII", 44, 0, 2, 40, 166, 1, 2, 0, 3, 3, 0, 0, 16, *[0] * 8, 127, *[0] * 7)
    header = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack(
        "<13I5Q", 0, 1, 4, 4, 0, 0, 1, 1, 0, 104, 44, *[0] * 4, 160, 16, 16
    )
    name = "KHR_texture_basisu"
    parts = {"extensionsUsed": [name], "extensionsRequired": [name], "images": [{"uri": "skin.ktx2"}]}
    model = write_box(tmp_path, lambda gltf: parts | {"textures": [{"extensions": {name: {"source": 0}}}]})
    (tmp_path / "skin.ktx2").write_bytes((header + uastc).ljust(160, b"\0") + flat_red_block)
    red(model)
    (tmp_path / "skin.ktx2").write_bytes(header)
    with pytest.raises(Rejected, match="damaged KTX2"):
        red(model)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt_gives_the_same_shape(rendered, tmp_path, name):
    raw = trimesh.creation.box().triangles.reshape(-1, 3).astype("<f4").view(np.uint8)
    steps = np.diff(raw, axis=0, prepend=raw[:1]).view(np.int8)
    zigzag = np.pad(((steps << 1) ^ (steps >> 7)).view(np.uint8), ((0, 12), (0, 0)))
    # Each byte column is three groups of sixteen literal differences. The first vertex ends the stream.
    stream = b"\xa0" + b"".join(b"\x3f" + column.tobytes() for column in zigzag.T) + bytes(20) + raw[0].tobytes()
    packed = {"buffer": 0, "byteLength": len(stream), "byteStride": 12, "count": 36, "mode": "ATTRIBUTES"}
    parts = {
        "extensionsUsed": [name],
        "extensionsRequired": [name],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 36, "type": "VEC3"}],
        "bufferViews": [{"buffer": 1, "byteLength": 432, "byteStride": 12, "extensions": {name: packed}}],
        "buffers": [{"uri": "box.bin", "byteLength": len(stream)}, {"byteLength": 432}],
    }
    plain = rendered(write_box(tmp_path, lambda gltf: {}))
    model = write_box(tmp_path, lambda gltf: parts)
    (tmp_path / "box.bin").write_bytes(stream)
    assert np.abs(rendered(model) - plain)[..., 3].mean() < 1
    (tmp_path / "box.bin").write_bytes(stream[:99])
    with pytest.raises(Rejected, match="damaged meshopt"):
        rendered(model)


def test_what_is_not_shown_is_noted(red, notes, tmp_path):
    assert notes(write_obj(tmp_path, "newmtl skin\nmap_Kd skin.png")) == ""
    model = write_obj(tmp_path, "newmtl skin\nmap_Kd skin.png\nbump -bm 2 gone.png")
    red(model)
    assert "'gone.png', which is missing" in notes(model)
    assert "'skin', which no library defines" in notes(write_obj(tmp_path, "newmtl a\nnewmtl b"))
    assert "which of its library's materials" in notes(write_obj(tmp_path, "newmtl a\nnewmtl b", use=""))
    assert "'skin.png', which none" in notes(write_ply(tmp_path / "a.ply", comments=["TextureFile skin.png"]))
    write_obj(tmp_path, "newmtl skin\nmap_Kd skin.png")
    model.write_text(model.read_text().replace("/1", "").replace("vt .5 .5", ""))
    assert "no texture coordinates" in notes(model)


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("a.glb", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.gltf", b'{"buffers": {"box": {}}}', "gltf-pipeline"),
        ("a.obj", "v 0 0 0".encode("utf-16"), "Save it as UTF-8"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement vertex 9\nend_header\n", "point cloud"),
    ],
)
def test_a_file_that_needs_another_tool_names_it(tmp_path, name, content, remedy):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Rejected, match=remedy):
        check_model(tmp_path / name, tmp_path, RenderSettings())
