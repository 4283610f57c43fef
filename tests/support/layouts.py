"""Small files in the layouts of the public data sets."""

import gzip
import io
import json
import math
import struct
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

HUB = "/hub/datasets/{}/resolve/main/{}"
LICENCES = ["by", "by-nc", "cc0", "by-sa"]


def picture(seed, size=48, kind="JPEG", mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(pixels).resize((size, size)).convert(mode).save(encoded, kind)
    return encoded.getvalue()


def tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def parquet(rows):
    packed = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), packed)
    return packed.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def empty_glb(name):
    scene = json.dumps({"asset": {"version": "2.0"}, "extras": name}).encode().ljust(200)
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(scene), len(scene), b"JSON") + scene


def uid(index):
    return f"{index:032x}"


def glb_path(index):
    return HUB.format("allenai/objaverse", f"glbs/000-{index % 4:03}/{uid(index)}.glb")


def objaverse(count, glb=empty_glb):
    """Even objects have a Cap3D caption. The licence goes round LICENCES, and so follows the folder."""

    def gzipped(value):
        return gzip.compress(json.dumps(value).encode())

    files = {glb_path(index): glb(index) for index in range(count)}
    paths = {uid(index): f"glbs/000-{index % 4:03}/{uid(index)}.glb" for index in range(count)}
    files[HUB.format("allenai/objaverse", "object-paths.json.gz")] = gzipped(paths)
    for folder in range(4):
        records = {
            uid(index): {
                "uid": uid(index),
                "name": f"Model_{index} \ud83d",
                "license": LICENCES[folder],
                "user": {"username": f"maker{index}"} if index != 3 else None,
                "isAgeRestricted": index == 13 or None,
                "description": None,
            }
            for index in range(folder, count, 4)
        }
        files[HUB.format("allenai/objaverse", f"metadata/000-{folder:03}.json.gz")] = gzipped(records)
    captions = "".join(f'{uid(index)},"A ""fine"" thing,\nnumber {index}"\n' for index in range(0, count, 2))
    files[HUB.format("tiange/Cap3D", "Cap3D_automated_Objaverse_full.csv")] = captions.encode()
    return files


def hub_dataset(name, files):
    listing = {"sha": "0" * 40, "siblings": [{"rfilename": file} for file in files]}
    served = {HUB.format(name, file): content for file, content in files.items()}
    return served | {f"/hub/api/datasets/{name}": json.dumps(listing).encode()}


def gobjaverse_camera(index):
    """OpenCV axes (x right, y down, z forward) in a Z-up world. The rings turn clockwise, to test the ordering."""
    elevation, azimuth = (20, -15 * index) if index < 25 else (-2, -30 * (index - 27))
    e, a = math.radians(elevation), math.radians(azimuth)
    origin = 1.8 * np.array([math.cos(e) * math.cos(a), math.cos(e) * math.sin(a), math.sin(e)])
    forward = -origin / 1.8
    right = np.cross(forward, [0, 0, 1]) / math.cos(e)
    axes = {"x": right, "y": np.cross(forward, right), "z": forward, "origin": origin}
    return {name: axis.tolist() for name, axis in axes.items()} | {"x_fov": 0.691, "y_fov": 0.691}


def gobjaverse_views():
    """A view's red value is five times its index."""
    files = {}
    for index in range(40):
        encoded = io.BytesIO()
        Image.new("RGBA", (16, 16), (5 * index, 90, 0, 255)).save(encoded, "PNG")
        files[f"{index:05}/{index:05}.png"] = encoded.getvalue()
        files[f"{index:05}/{index:05}.json"] = json.dumps(gobjaverse_camera(index)).encode()
    return files


def imagenet_class(wnid, count):
    return {f"{wnid}_{number}.JPEG": picture([int(wnid[1:]), number]) for number in range(count)}


def coco(captions, part="val2017"):
    """The annotations and the photos, for a list of each photo's captions."""
    names = [f"{index:012}.jpg" for index in range(len(captions))]
    annotations = {
        "licenses": [{"id": 4, "name": "Attribution License", "url": "http://creativecommons.org/licenses/by/2.0/"}],
        "images": [
            {"id": i, "file_name": name, "license": 4, "flickr_url": f"flickr/{i}"} for i, name in enumerate(names)
        ],
        "annotations": [{"image_id": i, "caption": text} for i, texts in enumerate(captions) for text in texts],
    }
    photos = {f"{part}/{name}": picture(index) for index, name in enumerate(names)}
    return {f"annotations/captions_{part}.json": json.dumps(annotations).encode()}, photos


def coco_zips(captions, part="val2017"):
    annotations, photos = coco(captions, part)
    return {
        "/coco/annotations/annotations_trainval2017.zip": zipped(annotations),
        f"/coco/zips/{part}.zip": zipped(photos),
    }
