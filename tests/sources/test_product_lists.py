import json

import openpyxl
import pyarrow.parquet
import pytest

from mvrag.common import MVRAGError
from mvrag.sources.product_lists import read_product_list

CLEAN = [("00123", "Citroën DS, 1955", 1.47, 7), ("A/7", "oak chair", None, None)]
RECORDS = [{"sku": sku, "name": name, "height": height, "seed": seed} for sku, name, height, seed in CLEAN]


@pytest.fixture
def read(tmp_path):
    def read(content, name="list.csv", encoding="utf-8"):
        if content is not None:
            (tmp_path / name).write_text(content, encoding=encoding, newline="")
        return read_product_list(tmp_path / name).products

    return read


def values(products):
    assert not any(one.problem or one.doubts for one in products)
    return [(one.id, one.name, one.height, one.seed) for one in products]


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        ('id,name,height,seed\n00123,"Citroën DS, 1955",1.47,7\nA/7,oak chair,,\n', "a.csv", "utf-8"),
        (
            "sep=;\r\nSKU;Title;Height;Seed\r\n00123;Citroën DS, 1955;1,47;7\r\nA/7;oak chair\r\n;;;\r\n;;-;-",
            "a.CSV",
            "cp1252",
        ),
        (
            'Products\n\nSKU\tName\tHeight (cm)\tSeed\n="00123"\tCitroën DS, 1955\t147\t7.0\nA/7\toak chair',
            "a.txt",
            "utf-16",
        ),
        ("Name,,\nseed,height,sku,name\n7,1470 mm,'00123,Citroën DS, 1955\n,,A/7, oak  chair ", "a.csv", "utf-8-sig"),
        (
            "```csv\nid|name|height|seed\n||cm|\n00123|Citroën DS, 1955|1.47E+02|７\nA/7|oak chair|n/a|NaN\n```",
            "a.csv",
            "utf-8",
        ),
        (json.dumps({"products": RECORDS}), "a.json", "utf-8"),
        ("\n".join(map(json.dumps, RECORDS)), "a.jsonl", "utf-8"),
    ],
)
def test_a_table_gives_the_same_rows_however_it_was_saved(read, content, name, encoding):
    assert values(read(content, name, encoding)) == CLEAN


def test_a_workbook_and_parquet_keep_a_skus_zeros(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Spring")
    for row in (["Spring range"], [], ["SKU", "Name", "Height", "Seed"], [123, *CLEAN[0][1:]], CLEAN[1]):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    assert values(read(None, "a.xlsx")) == values(read(None, "a.parquet")) == CLEAN
    assert [one.line for one in read(None, "a.xlsx")] == [4, 5]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(MVRAGError, match="lists on the sheets Spring, Spring Copy"):
        read(None, "a.xlsx")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('# Autumn\r\nmug, blue\r\n\r\n#2 pencil\r\n12" record\r\ntitle\r\n#2 pencil', "a.txt"),
        ('Name\nmug, blue\n#2 pencil\n12" record\ntitle\n', "a.txt"),
        ('"mug, blue"\n#2 pencil\n"12"" record"\ntitle\n', "a.csv"),
    ],
)
def test_plain_names_are_their_own_ids(read, content, name):
    assert values(read(content, name)) == [
        (one, one, None, None) for one in ("mug, blue", "#2 pencil", '12" record', "title")
    ]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("2,,,", "has no name"),
        ("2,mug,tall,", "'tall' is not a length"),
        ('2,mug,"1,200 mm",', "a decimal or a thousands mark"),
        ("2,mug,0,", "not between"),
        ("2,mug,,-1", "not a whole number"),
        ("2,mug,,9999999999999999999", "not a whole number"),
        ("4.00638E+12,mug,,", "has rounded the id"),
        ("2,mug, blue,0.1,3", "more cells than the header"),
        ("1,mug,,", "Row 2 has the same id"),
    ],
)
def test_a_bad_row_has_a_problem_and_the_others_none(read, row, problem):
    first, bad, last = read(f"id,name,height,seed\n1,jug,,\n{row}\n3,cup,,\n")
    assert problem in bad.problem and bad.line == 3 and not (first.problem or last.problem)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("001,mug\n002,jug\n", "a.csv", r"no column of names \(found: 001, mug\)"),
        ("001\tmug\n002\tjug\n", "a.txt", "no column of names"),
        ('id,name,note\n1,mug,"big\n2,jug,\n', "a.csv", "row 2 swallows the next rows"),
        ('name\n"mug\njug\n', "a.csv", "row 2 swallows the next rows"),
        ("id,name\n", "a.csv", "lists nothing"),
        ("mug\n" * 10_001, "a.txt", "limit of 10,000 rows"),
        ("x", "a.xlsx", "not a workbook"),
        ("x", "a.ods", "Save it as CSV"),
        (None, "a.csv", "does not exist"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_told_into_rows_is_refused(read, content, name, message):
    with pytest.raises(MVRAGError, match=message):
        read(content, name)


def test_photos_are_found_as_windows_names_them_and_odd_cells_are_doubted(read, tmp_path):
    (folder := tmp_path / "Shots" / "mug, blue").mkdir(parents=True)
    rows = ['"shots\\MUG, blue",', "a.jpg; b.jpg,", "https://example.org/a.jpg,", ",45"]
    products = read("name,photos,height\n" + "\n".join(f"mug {at},{row}" for at, row in enumerate(rows)))
    assert [one.photos for one in products] == [(folder,), (tmp_path / "a.jpg", tmp_path / "b.jpg"), (), ()]
    assert "web addresses" in products[2].doubts[0] and "45 metres" in products[3].doubts[0]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Height (centimetres)", "45.72"),
        ("Product height in mm", "457.2"),
        ("Item Height", "1.5 feet"),
        ("height", "0.4572 Meters"),
        ("height", "18 in."),
    ],
)
def test_units_may_be_spelled_out(tmp_path, heading, cell):
    (tmp_path / "list.csv").write_text(f"name,{heading}\nstool,{cell}\n")
    assert [one.height for one in read_product_list(tmp_path / "list.csv").products] == [0.4572]
