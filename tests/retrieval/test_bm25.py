import json
import logging
import subprocess
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from mvrag import load_image
from mvrag.cli import app
from mvrag.common import MVRAGError
from mvrag.config import RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.library import Library, choose_references
from mvrag.sources.photos.files import open_photo
from tests.support import layouts

CAPTIONS = ["Citroën DS", "a red bell pepper", "Cadillac 341", "a Cadillac 341 in a street", "Cadillac 341", "招き猫"]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("mvrag.retrieval.library.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for index in range(len(CAPTIONS)):
        Image.new("RGB", (8, 8), (index, 0, 0)).save(folder / f"{index}.png")
    lines = [json.dumps({"file_name": f"{index}.png", "text": text}) for index, text in enumerate(CAPTIONS)]
    (folder / "metadata.jsonl").write_text("\n".join(lines))
    return folder


def found(photos):
    return [int(photo["file"][-5]) for photo in photos]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("citroen", [0]),
        ("A photo of a CITROËN DS, 3d asset", [0]),
        ("red bell peppers", [1]),
        ("yellow bell pepper", []),
        ("Cadillac 341 automobile car", [2, 4, 3]),
        ("招き猫", [5]),
        ('contents:* OR "(', []),
        ("the", []),
    ],
)
def test_the_gate(folder, prompt, expected):
    assert found(Library.of_folder(folder).retriever.references(prompt)) == expected


def test_a_very_long_prompt_is_refused(folder):
    with pytest.raises(MVRAGError, match="Shorten it"):
        Library.of_folder(folder).retriever.references("word " * 1100)


def test_pinned_come_first_and_excluded_or_broken_ones_never(folder):
    (folder / "3.png").write_bytes(b"broken")
    chosen = choose_references("Cadillac 341", Library.of_folder(folder), [folder / "0.png"], [folder / "2.png"])
    assert found(chosen) == [0, 4]


def test_a_photo_in_a_tar_is_pinned_and_excluded_by_the_name_that_search_prints(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    (folder / "red_fox.tar").write_bytes(
        layouts.tar({f"IMG_{index}.jpg": layouts.picture(index) for index in range(4)})
    )
    printed = CliRunner().invoke(app, ["search", "red fox", "--photos", str(folder), "--json"]).stdout
    paths = [Path(hit["path"]) for hit in json.loads(printed)]
    assert paths == [folder / f"red_fox.tar#IMG_{index}.jpg" for index in range(4)]
    chosen = choose_references("red fox", Library.of_folder(folder), [paths[2]], [paths[0]])
    assert [photo["member"] for photo in chosen] == ["IMG_2.jpg", "IMG_1.jpg", "IMG_3.jpg"]
    assert open_photo(Path(), chosen[0]).tobytes() == load_image(layouts.picture(2)).tobytes()
    with pytest.raises(MVRAGError, match=r"IMG_9\.jpg does not exist"):
        choose_references("red fox", None, [folder / "red_fox.tar#IMG_9.jpg"])


def test_the_fallback_to_text_is_announced(folder, caplog):
    with caplog.at_level(logging.WARNING):
        assert choose_references("yellow bell pepper", Library.of_folder(folder)) == []
    assert "'a red bell pepper'" in caplog.text
    assert "Falling back to text only" in caplog.text


def test_a_plain_folder_shows_one_object(folder):
    (folder / "metadata.jsonl").unlink()
    assert found(choose_references("Labubu doll", Library.of_folder(folder))) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("coverage", "expected"),
    [(1, []), (0.7, ["iPhone 15"]), (0, ["iPhone 15 Pro case", "iPhone 15", "iPhone 14 Pro", "MacBook Pro"])],
)
def test_the_gate_runs_from_only_the_very_thing_to_plain_bm25(tmp_path, coverage, expected):
    captions = ["MacBook Pro", "iPhone 14 Pro", "iPhone 15", "iPhone 15 Pro case", "okapi"]
    with closing(BM25(RetrievalSettings(min_coverage=coverage), tmp_path)) as index:
        index.build([{"caption": caption} for caption in captions], index.folder)
        assert [hit.photo["caption"] for hit in index.passing("iPhone 15 Pro", 9)] == expected


def test_the_paper_profile_takes_plain_bm25_above_its_score(tmp_path):
    paper = RetrievalSettings(
        **yaml.safe_load(files("mvrag.config").joinpath("profiles/paper.yaml").read_text())["retrieval"]
    )
    captions = ["okapi calf zoo keychain", "okapi calf zoo", "okapi", *["a wide street corner cafe"] * 4000]
    with closing(BM25(paper, tmp_path)) as index:
        index.build([{"caption": caption} for caption in captions], index.folder)
        hits = list(index.passing("okapi calf zoo", 9))
        assert "retrieval.min_score is 9.36" in index.why_nothing("okapi")
    assert [hit.photo["caption"] for hit in hits] == ["okapi calf zoo", "okapi calf zoo keychain"]


def test_the_very_thing_is_found_behind_many_that_contain_its_name(tmp_path):
    captions = [*["lemon tart"] * 40, *["hand holding lemon"] * 20, "a lemon on a table in an old kitchen"]
    with closing(BM25(RetrievalSettings(), tmp_path)) as index:
        index.build([{"caption": caption} for caption in captions], index.folder)
        assert [hit.photo["caption"] for hit in index.passing("lemon", 100)] == captions[-1:]


def test_captions_without_words_leave_the_rest_searchable(tmp_path):
    with closing(BM25(RetrievalSettings(), tmp_path)) as index:
        index.build(
            [{"caption": text} for text in ("", "photo of", "\x01", "\u00a0", "the", "?!", "okapi")], index.folder
        )
        assert [hit.photo for hit in index.passing("okapi", 9)] == [{"caption": "okapi"}]


@pytest.mark.parametrize("captions", [200, 20_000])
def test_an_index_that_the_disk_cannot_hold_is_an_error(tmp_path, captions):
    code = f"""
import resource, signal
from importlib.resources import files
from pathlib import Path
from mvrag.retrieval.bm25 import BM25
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
BM25(None, None).build([{{"caption": str(hash(row / 7))}} for row in range({captions})], Path({str(tmp_path)!r}))
"""
    result = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert "could not be written whole" in result.stderr.splitlines()[-1]


def test_a_misspelt_name_has_one_score_in_every_process(tmp_path):
    code = """
import sys
from pathlib import Path
from mvrag.config import RetrievalSettings
from mvrag.retrieval.bm25 import BM25

names = "caribou giraffe elephant leopard flamingo penguin dolphin squirrel antelope kangaroo buffalo gorilla".split()
slips = [name[:3] + name[2:] for name in names]
index = BM25(RetrievalSettings(), Path(sys.argv[1]))
index.build([{"caption": one} for one in [*names, *(f"{slip}x" for slip in slips * 3)]], index.folder)
print([hit.score for slip in slips for hit in index.passing(slip, 4)])
"""
    first, second = (subprocess.check_output([sys.executable, "-c", code, tmp_path / name]) for name in "ab")
    assert first == second and len(json.loads(first)) >= 12
