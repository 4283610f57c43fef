import csv
import io
import json
import os
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mvrag.common import MVRAGError
from mvrag.sources.caption_tables import read_caption_table
from mvrag.sources.objects.folder import folder_objects
from mvrag.sources.photos.folder import folder_photos, list_photos

EXPECTED = {"cars/a.jpg": "Citroën DS, red", "café.jpg": "a mug"}
CLEAN = 'file_name,text\ncars/a.jpg,"Citroën DS, red"\ncafé.jpg,a mug\n'
RECORDS = [{"file_name": name, "text": text} for name, text in EXPECTED.items()]
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
SPELLINGS = {
    "clean": ("metadata.csv", CLEAN.encode()),
    "byte-order mark": ("captions.csv", CLEAN.encode("utf-8-sig")),
    "windows": ("Captions.CSV", CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252")),
    "old mac line ends": ("captions.csv", CLEAN.replace("\n", "\r").encode()),
    "unicode text": (
        "captions.txt",
        "file\tcaption\r\ncars/a.jpg\tCitroën DS, red\r\ncafé.jpg\ta mug".encode("utf-16"),
    ),
    "semicolons": ("captions.csv", "sep=;\nFILE NAME;Text\ncars/a.jpg;Citroën DS, red\ncafé.jpg;a mug".encode()),
    "title and gaps": ("captions.csv", ("My photos,\n\n,\n" + CLEAN.replace("\n", "\n,\n\n")).encode()),
    "no header": ("captions.csv", CLEAN.partition("\n")[2].encode()),
    "typed by hand": ("captions.csv", "File, Caption\n./CARS/A.JPG , Citroën DS, red\ncafé, a mug".encode()),
    "other columns": ("captions.csv", 'id,caption,x,image\n1,"Citroën DS, red",,a.jpg\n2,a mug,,café.jpg'.encode()),
    "decomposed name": ("captions.csv", CLEAN.replace("café", unicodedata.normalize("NFD", "café")).encode()),
    "json lines": ("metadata.jsonl", (LINES.replace("\n", "\r\n\r\n") + "\n\n").encode("utf-8-sig")),
    "json array": ("metadata.json", json.dumps(RECORDS, indent=2).encode()),
    "no header, caption first": ("captions.csv", '"Citroën DS, red",cars/a.jpg\na mug,café.jpg'.encode()),
    "pasted from a terminal": ("captions.csv", CLEAN.replace("a mug", "\x1b[32ma\xa0mug\x1b[0m\0").encode()),
    "utf-16 without a mark": ("captions.csv", CLEAN.encode("utf-16-le")),
    "half an emoji": ("metadata.jsonl", LINES.replace("a mug", "a mug\\ud83d").encode()),
    "prefixed column": ("metadata.jsonl", LINES.replace("file_name", "front_file_name").encode()),
    "listed files": (
        "metadata.json",
        json.dumps([{"file_names": [n], "text": t} for n, t in EXPECTED.items()]).encode(),
    ),
    "json records by name": ("metadata.json", json.dumps({n: {"caption": t} for n, t in EXPECTED.items()}).encode()),
    "coco with a null": (
        "captions.json",
        json.dumps(
            {
                "images": [{"id": name, "file_name": name} for name in EXPECTED],
                "annotations": [{"image_id": n, "caption": t} for n, text in EXPECTED.items() for t in (text, None)],
            }
        ).encode(),
    ),
    "json object": ("captions.json", json.dumps(EXPECTED).encode()),
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "photos"
    for index, name in enumerate(EXPECTED):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        Image.new("RGB", (8, 8), (index * 99, 0, 0)).save(folder / name)
    return folder


def captions(store, folder):
    return {name: photo["caption"] for name, photo in list_photos(store, folder).items()}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_captions(store, folder, spelling):
    name, content = SPELLINGS[spelling]
    (folder / name).write_bytes(content)
    assert captions(store, folder) == EXPECTED


def test_parquet(store, folder):
    pq.write_table(pa.Table.from_pylist(RECORDS), folder / "metadata.parquet")
    assert captions(store, folder) == EXPECTED


def test_names_that_look_like_something_else(store, folder):
    for name in ("image.jpg", "big dog.jpg", "caption_1.jpg"):
        (folder / name).touch()
    (folder / "caption_1.txt").write_text("°C", encoding="utf-8")
    (folder / "captions.csv").write_text("text,image\na cat,image.jpg\na dog,big\xa0dog.jpg", encoding="utf-8")
    found = captions(store, folder)
    assert [found[name] for name in ("image.jpg", "big dog.jpg", "caption_1.jpg")] == ["a cat", "a dog", "°C"]


def test_a_table_without_captions_is_reported(store, folder, caplog):
    (folder / "captions.csv").write_text("file,text\n,a mug\n")
    assert captions(store, folder)["café.jpg"] == "café"
    assert "captions.csv gives no file a caption" in caplog.text


def test_a_table_keeps_credits(store, folder):
    (folder / "chair.stl").touch()
    (folder / "captions.csv").write_text("File,License,Author,Text\na.jpg,cc0,Ana\nchair.stl,by,Bo,a chair")
    photo = list_photos(store, folder)["cars/a.jpg"]
    [chair] = folder_objects(store.workspace, folder)
    credited = [[facts[name] for name in ("caption", "licence", "author")] for facts in (photo, chair.facts)]
    assert credited == [["cars a", "cc0", "Ana"], ["a chair", "by", "Bo"]]


def test_side_files_then_names(store, folder):
    (folder / "cars" / "a.TXT").write_text("Citroën DS,\nred\n", encoding="utf-8-sig")
    for name in ("IMG_0042.jpg", "Cadillac_341.jpg", "Isetta (2).jpg"):
        (folder / "cars" / name).touch()
    assert captions(store, folder) == {
        "cars/a.jpg": "Citroën DS, red",
        "café.jpg": "café",
        "cars/IMG_0042.jpg": "cars",
        "cars/Cadillac_341.jpg": "cars Cadillac 341",
        "cars/Isetta (2).jpg": "cars Isetta",
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("captions.csv", "colour,size,weight\nred,1,2", "no file and caption columns.*colour"),
        ("metadata.jsonl", LINES + '\n{"file_name": ', "line 3"),
        ("captions.csv", "café.jpg,a mug,checked\ncars/a.jpg,red,checked", "no header"),
        ("captions.json", '{"images": [{"id": 1}], "annotations": []}', "COCO.*file_name"),
        ("captions.xlsx", "PK", "Save it as CSV"),
        ("captions.csv", "text,file\nred, big,café.jpg", "line 2, has too many cells"),
        ("captions.csv", 'file,text\ncafé.jpg,"a 12 inch\ncars/a.jpg,red\n', "quote"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(store, folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(MVRAGError, match=f"{name}.*{message}"):
        captions(store, folder)


def test_a_bare_name_that_fits_two_folders_is_refused(store, folder):
    (folder / "vans").mkdir()
    (folder / "vans" / "a.jpg").touch()
    (folder / "captions.csv").write_text("file,text\na.jpg,which one")
    with pytest.raises(MVRAGError, match=r"fits both cars/a.jpg and vans/a.jpg"):
        captions(store, folder)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("abé ,;\t|\"'\n=", min_size=1), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, texts, delimiter):
    text = io.StringIO()
    rows = [(f"{index}.jpg", caption) for index, caption in enumerate(texts)]
    csv.writer(text, delimiter=delimiter).writerows([("file", "caption"), *rows])
    path = tmp_path_factory.mktemp("table") / "captions.csv"
    path.write_bytes(text.getvalue().encode("utf-8-sig"))
    assert read_caption_table(path, lambda _: False) == [
        (file, " ".join(caption.split()), {}) for file, caption in rows
    ]


def test_system_files_are_ignored_and_a_broken_photo_is_rejected(store, folder):
    for name in ("._café.jpg", "Thumbs.db", ".DS_Store", "broken.jpg"):
        (folder / name).write_bytes(b"\0\5\x16\7")
    (folder / "cars" / "loop").symlink_to(folder)
    items = folder_photos(store, folder)
    assert {item.id: item.state for item in items} == {
        "broken.jpg": "rejected",
        "café.jpg": "computed",
        "cars/a.jpg": "computed",
    }
    assert items[0].reason.startswith("broken.jpg is not a picture")


def test_an_edit_is_seen_even_with_the_same_size_and_time(store, tmp_path):
    (tmp_path / "thing.stl").write_text("solid a")
    (tmp_path / "thing.ply").write_text("ply")
    before = folder_objects(store.workspace, tmp_path)
    status = (tmp_path / "thing.stl").stat()
    (tmp_path / "thing.stl").write_text("solid b")
    os.utime(tmp_path / "thing.stl", ns=(status.st_atime_ns, status.st_mtime_ns))
    after = folder_objects(store.workspace, tmp_path)
    assert [(item.id, item.state) for item in after] == [("thing.ply", "reused"), ("thing.stl", "computed")]
    assert before[1].key != after[1].key


def test_adding_a_missing_side_file_changes_the_object(store, tmp_path):
    (tmp_path / "box.obj").write_text("mtllib box.mtl\nv 0 0 0\n")
    [before] = folder_objects(store.workspace, tmp_path)
    (tmp_path / "box.mtl").write_text("newmtl red\nKd 1 0 0\n")
    [after] = folder_objects(store.workspace, tmp_path)
    assert before.key != after.key
