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

from mvrag.common import MVRAGError, read_text
from mvrag.sources import side_captions
from mvrag.sources.caption_tables import read_caption_table
from mvrag.sources.objects.folder import folder_objects
from mvrag.sources.photos.folder import folder_photos, list_photos
from tests.support import layouts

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
    expected = [(file, " ".join(text.split()) if set(text) & set("abé") else "", {}) for file, text in rows]
    assert read_caption_table(path, lambda _: False) == expected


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


@pytest.fixture
def written(store, tmp_path):
    """The written captions among these files. Photos need only their names."""

    def written(photos, files):
        contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
        found = list_photos(store, layouts.write(tmp_path / "shelf", dict.fromkeys(photos.split(), b"") | contents))
        return {name: photo["caption"] for name, photo in found.items() if photo["written"]}

    return written


@pytest.mark.parametrize(
    ("table", "cells", "reached"),
    [
        ("cars/captions.csv", "IMG_1.jpg IMG_2.jpg IMG_3", ["cars/IMG_1.jpg"]),
        ("vans/captions.csv", "IMG_2.jpg IMG_3.jpg", []),
        ("captions.csv", "cars/IMG_1.jpg cars/IMG_2.jpg vans/IMG_3.jpg", ["cars/IMG_1.jpg"]),
        ("captions.csv", "IMG_3.jpg IMG_2.jpg", ["IMG_3.jpg"]),
        ("captions.csv", "IMG_1.jpg IMG_2.jpg", ["cars/IMG_1.jpg", "mugs/IMG_2.jpg"]),
        ("cars/captions.csv", "cars/IMG_1.jpg ../mugs/IMG_2.jpg", ["cars/IMG_1.jpg", "mugs/IMG_2.jpg"]),
        ("annotations/captions.csv", "cars/IMG_1.jpg", ["cars/IMG_1.jpg"]),
        ("captions.csv", r"D:\shelf\cars\IMG_1.jpg D:\shelf\cars\IMG_3.jpg", ["cars/IMG_1.jpg"]),
        ("captions.csv", "/old/cars/IMG_1.jpg /old/IMG_3.jpg", ["IMG_3.jpg", "cars/IMG_1.jpg"]),
    ],
)
def test_a_row_reaches_only_the_file_that_it_names(written, table, cells, reached):
    rows = "".join(f"{cell},a car\n" for cell in cells.split())
    assert sorted(written("cars/IMG_1.jpg mugs/IMG_2.jpg IMG_3.jpg", {table: f"file,text\n{rows}"})) == reached


def test_a_file_takes_its_caption_from_one_table(written, caplog):
    tables = {"captions.csv": "a.jpg,new", "captions_2024.csv": "a.jpg,older\nb.jpg,later", "metadata.csv": "a.jpg,x"}
    tables |= dict.fromkeys(["captions_old.csv", "captions - Copy.csv", "captions (1).csv"], "a.jpg,old\nc.jpg,old")
    assert written("a.jpg b.jpg c.jpg", tables) == {"a.jpg": "new", "b.jpg": "later"}
    assert "captions (1).csv and 2 other tables were not read" in caplog.text
    with pytest.raises(MVRAGError, match=r"captions_2024.csv and captions_de.csv give b.jpg different captions"):
        written("", {"captions_de.csv": "b.jpg,später"})


def test_two_licences_for_one_file_both_count(store, folder):
    (folder / "metadata.csv").write_text("file,licence\ncafé.jpg,cc0\ncafé.jpg,by-nc\ncafé.jpg,cc0")
    assert list_photos(store, folder)["café.jpg"]["licence"] == "cc0 / by-nc"


@pytest.mark.parametrize(
    ("name", "content", "caption"),
    [
        ("metadata.csv", "file,label\na.jpg,3", None),
        ("metadata.csv", "file,label,name\na.jpg,3,axolotl", "axolotl"),
        ("metadata.csv", "file,date\na.jpg,3 March 2024", None),
        ("metadata.csv", "file,photographer\na.jpg,Ludwig van Dam", None),
        ("metadata.csv", "Datei,Fotograf\na.jpg,Ana Lopez", None),
        ("metadata.csv", "file,where\na.jpg,New York", None),
        ("metadata.csv", "file,split\na.jpg,train", None),
        ("metadata.csv", "file,Beschreibung\na.jpg,Ein roter Stuhl", "Ein roter Stuhl"),
        ("metadata.csv", "file,blip_caption\na.jpg,Vespa", "Vespa"),
        ("metadata.csv", "file,text\na.jpg,#N/A", None),
        ("metadata.csv", "file,title\na.jpg,IMG_1.JPG", None),
        ("metadata.jsonl", '{"file_name": "a.jpg", "text": NaN}', None),
        ("metadata.jsonl", '{"file_name": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]]}}', None),
        ("a.txt", "0 0.51 0.48 0.30 4.2e-05\n1 0.1 0.2 0.3 0.4", None),
        ("a.txt", "Car 0.00 0 -1.57 599.41 156.40 629.75 189.25", None),
        ("a.txt", "Boeing 747 400", "Boeing 747 400"),
        ("a.txt", "BMW Isetta", "BMW Isetta"),
        ("a.txt", b"\x89\xff\0\0\0\1\2" * 9, None),
        ("a.caption", "a copper kettle", "a copper kettle"),
        ("a.json", '{"caption": "a velvet ottoman"}', "a velvet ottoman"),
        ("a.json", '{"shapes": [], "imagePath": "a.jpg"}', None),
        ("meta_cap.json", '{"a": {"caption": "a wicker gramophone"}}', "a wicker gramophone"),
        ("labels.csv", "filename,caption\na.jpg,a pewter tankard", "a pewter tankard"),
        ("labels.csv", "x,y,z\n1,2,3", None),
    ],
)
def test_only_a_caption_becomes_one(written, name, content, caption):
    assert written("a.jpg", {name: content}).get("a.jpg") == caption


def test_a_table_of_another_name_is_named(written, caplog):
    assert not written("a.jpg", {"inventory.csv": "file,text\na.jpg,a mug"})
    assert "inventory.csv was not read" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("gbk", "红色的汽车", "一个杯子"),
        ("cp1251", "красная машина", "кружка"),
        ("euc-kr", "빨간 자동차", "머그컵"),
        ("cp932", "赤い車", "マグカップ"),
        ("cp1250", "czerwony samochód", "żółty kubek"),
        ("cp1252", "crème brûlée", "a 12” pizza for 5 €"),
        ("cp1252", "a naïve painting", "a mug for £5"),
        ("cp1252", "a piñata", "a red chair"),
        ("cp1252", "voilà, a lamp", "a red chair"),
    ],
)
def test_a_table_in_a_windows_encoding(written, encoding, first, second):
    table = f"file_name,text\r\na.jpg,{first}\r\nb.jpg,{second}\r\n".encode(encoding)
    assert written("a.jpg b.jpg", {"captions.csv": table}) == {"a.jpg": first, "b.jpg": second}


def test_a_row_in_another_encoding_garbles_no_other(written):
    table = "file,text\na.jpg,Citroën DS à Paris\n".encode() + "b.jpg,café\n".encode("cp1252")
    assert written("a.jpg b.jpg", {"captions.csv": table}) == {"a.jpg": "Citroën DS à Paris", "b.jpg": "café"}


def test_a_caption_beside_a_photo_is_read_again_only_once_it_changes(store, tmp_path, monkeypatch, caplog):
    (folder := tmp_path / "photos").mkdir()
    for name, content in {"a.jpg": b"", "a.txt": b"a red mug", "b.jpg": b"", "b.json": b"{", "c.jpg": b""}.items():
        (folder / name).write_bytes(content)
    (folder / "c.txt").write_text("Citroën DS", encoding="utf-16")
    opened = []
    monkeypatch.setattr(side_captions, "read_text", lambda path: opened.append(path.name) or read_text(path))

    def captions():
        opened.clear()
        caplog.clear()
        return [photo["caption"] for photo in list_photos(store, folder).values()]

    assert captions() == captions() == ["a red mug", "b", "Citroën DS"]
    assert opened == ["b.json"] and "b.json gives no caption" in caplog.text
    before = (folder / "a.txt").stat()
    (folder / "a.txt").write_text("a red jug")
    os.utime(folder / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "c.txt").unlink()
    assert captions() == ["a red jug", "b", "c"]
