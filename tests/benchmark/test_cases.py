import gzip
import io
import json
from urllib.parse import parse_qs, urlsplit

import pyarrow
import pyarrow.parquet
import pytest

from mvrag.benchmark import download
from mvrag.benchmark.builder import build_benchmark
from mvrag.benchmark.cases import choose_cases
from mvrag.benchmark.held_out import HeldOut
from mvrag.common import MVRAGError
from mvrag.config.evaluation import OOD_EVAL
from mvrag.store import Item, Manifest
from tests.support import layouts
from tests.support.lab import photo, write_photos
from tests.support.servers import CHAT, as_json, completion

NAMES = ["Citroën 2CV", 'Buddha\'s "hand" fruit']
NONE = Manifest([])


def encoded(name, index):
    photo(name, index).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def concept_folders(folder):
    for name in NAMES:
        (folder / "test" / name / "images").mkdir(parents=True)
        for index in range(4):
            (folder / "test" / name / "images" / f"IMG_{index}.PNG").write_bytes(encoded(name, index))


def flat_with_a_table(folder):
    (folder / "train").mkdir(parents=True)
    rows = ["Benchmark of rare things;;", "", "File_Name;Text;Prompt"]
    for number, (name, index) in enumerate((name, index) for name in NAMES for index in range(4)):
        (folder / "train" / f"{number}.png").write_bytes(encoded(name, index))
        rows.append(f'{number}.png;photo {number};"{name.replace(chr(34), 2 * chr(34))}"')
    (folder / "train" / "metadata.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")


def write_parquet(folder, columns, **metadata):
    (folder / "data").mkdir(parents=True)
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), folder / "data" / "train-00000.parquet")


def parquet_with_labels(folder):
    images = [{"bytes": encoded(name, index), "path": None} for name in NAMES for index in range(4)]
    info = {"info": {"features": {"label": {"names": NAMES, "_type": "ClassLabel"}}}}
    write_parquet(folder, {"image": images, "label": [0] * 4 + [1] * 4}, huggingface=json.dumps(info))


def parquet_with_lists(folder):
    images = [[{"bytes": encoded(name, index), "path": "x"} for index in range(4)] for name in NAMES]
    write_parquet(folder, {"caption": ["one", "two"], "Object Name": NAMES, "images": images})


def parquet_beside_a_teaser(folder):
    parquet_with_labels(folder)
    layouts.write(folder, {"teaser.png": encoded("teaser", 0), "assets/figure.png": encoded("teaser", 1)})


def summary(benchmark):
    return {
        case.facts["caption"]: [[one["key"] for one in case.facts[part]] for part in ("photos", "pool")]
        for case in benchmark.items
    }


@pytest.fixture
def read(store, configure):
    return lambda folder, **settings: choose_cases(
        store, configure(benchmark={"folder": str(folder), **settings}), NONE
    )


@pytest.mark.parametrize(
    "layout", [concept_folders, flat_with_a_table, parquet_with_labels, parquet_with_lists, parquet_beside_a_teaser]
)
def test_every_layout_gives_the_same_cases(read, tmp_path, layout):
    layout(tmp_path / "given")
    found = summary(read(tmp_path / "given"))
    assert found == summary(read(write_photos(tmp_path / "plain", NAMES, 4)))
    assert set(found) == set(NAMES)
    assert all(len(scored) == len(pool) == 2 and not set(scored) & set(pool) for scored, pool in found.values())


@pytest.mark.parametrize(
    ("scored", "references"),
    [("{}/gt", "{}/retrieved"), ("GT_images/{}", "References/{}"), ("{}/Ground Truth", "{}/front")],
)
def test_a_benchmark_that_sets_its_true_photos_apart_is_scored_on_those(read, tmp_path, scored, references):
    places = [scored, references, references, references, references]
    files = {f"{place.format(name)}/{i}.png": encoded(name, i) for name in NAMES for i, place in enumerate(places)}
    benchmark = read(layouts.write(tmp_path / "given", files))
    assert set(summary(benchmark)) == set(NAMES)
    for case in benchmark.items:
        assert [one["id"] for one in case.facts["photos"]] == [f"{scored.format(case.facts['caption'])}/0.png"]
        assert len(case.facts["pool"]) == 4


def packed_layouts():
    photos = {f"{name}/{index}.png": encoded(name, index) for name in NAMES for index in range(4)}
    flat = {f"{number:03}.png": content for number, content in enumerate(photos.values())}
    records = [{"image": f"images/{file}", "prompt": name[:-6]} for file, name in zip(flat, photos, strict=True)]
    table = json.dumps(records).encode()
    sides = {file[:-3] + "txt": name[:-6].encode() for file, name in zip(flat, photos, strict=True)}
    each = {name: {f"{index}.png": encoded(name, index) for index in range(4)} for name in NAMES}
    in_images = {f"images/{file}": content for file, content in flat.items()}
    return {
        "one zip": {"OOD-Eval.zip": layouts.zipped(photos | {"../out.png": b"", "__MACOSX/._0.png": b""})},
        "a zip for each": {f"data/{name}.zip": layouts.zipped(files) for name, files in each.items()},
        "a compressed tar": {"all.tar.gz": gzip.compress(layouts.tar({f"./{n}": c for n, c in photos.items()}))},
        "shards": {"train-0000.tar": layouts.tar(flat | sides), "train-0001.tar": layouts.tar({"note.md": b""})},
        "JSON": in_images | {"metadata.json": table, "dataset_infos.json": b"{}"},
        "JSON beside a zip": {"images.zip": layouts.zipped(in_images), "metadata.json": table},
    }


@pytest.mark.parametrize("layout", packed_layouts())
def test_the_hubs_json_and_archives_give_the_same_cases(server, online, store, read, tmp_path, layout):
    server.files |= layouts.hub_dataset(OOD_EVAL, packed_layouts()[layout])
    benchmark = choose_cases(store, online(**{"benchmark.dataset": OOD_EVAL}), NONE)
    assert not benchmark.dropped and not list(tmp_path.rglob("out.png"))
    assert summary(benchmark) == summary(read(write_photos(tmp_path / "plain", NAMES, 4)))


def test_an_archive_that_would_fill_the_disk_is_refused(server, online, store, monkeypatch):
    monkeypatch.setattr(download, "MAX_UNPACKED_MEGABYTES", 1)
    server.files |= layouts.hub_dataset(OOD_EVAL, {"all.zip": layouts.zipped({"a/0.png": bytes(2 * 10**6)})})
    with pytest.raises(MVRAGError, match=r"all\.zip unpacks to over 1 MB"):
        choose_cases(store, online(**{"benchmark.dataset": OOD_EVAL}), NONE)
    assert not list(store.workspace.root.rglob("*.png"))


def test_a_layout_that_does_not_fit_is_named(read, tmp_path):
    (tmp_path / "zipped").mkdir()
    (tmp_path / "zipped" / "all.zip").touch()
    write_parquet(tmp_path / "links", {"url": ["x"], "prompt": ["y"]})
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut" / "a.parquet").write_bytes(b"PAR1")
    write_photos(tmp_path / "single", NAMES, 1)
    problems = {
        "zipped": r"1 \.zip, such as all.zip. Unpack all.zip",
        "links": r"url \(string\)",
        "cut": "not a whole",
        "single": "one photo",
    }
    for folder, problem in problems.items():
        with pytest.raises(MVRAGError, match=problem):
            read(tmp_path / folder)
    assert len(read(tmp_path / "single", references="corpus").items) == 2


def test_what_is_left_out_has_a_reason(read, tmp_path):
    rows = [(NAMES[0], encoded("a", 0)), (NAMES[0], encoded("a", 1)), (NAMES[0], b"junk"), (None, encoded("b", 0))]
    write_parquet(tmp_path, {"prompt": [name for name, _ in rows], "image": [content for _, content in rows]})
    benchmark = read(tmp_path / "data")
    assert [case.id for case in benchmark.items] == ["citroen 2cv"]
    assert [row.reason[:20] for row in benchmark.dropped] == ["The picture is not a", "It has no prompt."]
    assert "max_cases" in read(write_photos(tmp_path / "two", NAMES, 2), max_cases=1).dropped[0].reason


def test_ood_eval_comes_from_the_hub_once_and_carries_on_after_a_fault(server, online, store, tmp_path):
    concept_folders(tmp_path / "repo")
    files = {
        path.relative_to(tmp_path / "repo").as_posix(): path for path in sorted((tmp_path / "repo").rglob("*.PNG"))
    }
    listing = [{"rfilename": name} for name in [*files, "README.md", "loader.py"]]
    server.files[f"/hub/api/datasets/{OOD_EVAL}"] = as_json(200, {"sha": "abc", "siblings": listing})
    routes = {f"/hub/datasets/{OOD_EVAL}/resolve/main/{name}": path.read_bytes() for name, path in files.items()}
    server.files |= dict(list(routes.items())[:-1])
    config = online(**{"benchmark.dataset": OOD_EVAL})
    with pytest.raises(MVRAGError, match=r"404.*benchmark\.folder"):
        choose_cases(store, config, NONE)
    server.files |= routes
    server.faults[list(routes)[-1]] = [b"<!DOCTYPE html>Please log in"]
    for _ in range(2):
        benchmark = choose_cases(store, config, NONE)
    assert set(summary(benchmark)) == set(NAMES) and len(server.asked("resolve")) <= len(files) + 2
    assert not benchmark.dropped
    assert benchmark.facts == {"source": OOD_EVAL, "revision": "abc", "references": "own", "is_ood_eval": True}


def test_ind_eval_is_a_stable_sample_of_the_objects_that_stays_in_training(store, configure, tmp_path):
    def known(count):
        names = [NAMES[0], *(f"object {index}" for index in range(count))]
        renders = Manifest([Item(name, f"r/{name}", "reused", {"caption": name, "content": name}) for name in names])
        config = configure(benchmark={"folder": str(folder), "known_cases": 50})
        store.workspace.write_manifest("renders", renders)
        benchmark = choose_cases(store, config, NONE)
        held_out = HeldOut.of(benchmark)
        assert [name for name in names if held_out.has(name, name)] == NAMES[:1]
        cases = [case for case in benchmark.items if case.facts["split"] == "known"]
        assert all(case.facts["true_views"] and case.facts["pool"] is None for case in cases)
        return {case.id for case in cases}

    folder = write_photos(tmp_path / "benchmark", NAMES, 2)
    assert len(known(200)) == 50 and len(known(200) - known(201)) <= 1


def test_a_built_benchmark_reads_back_with_captions_and_credits(llm, online, store, read, tmp_path):
    proposals = [["Markhor goat", "toilet bowl", "markhor  GOAT", "Nothing here"], ["A/B: Isetta car?", "One too many"]]

    def answer(request):
        wants_names = "response_format" in request.body
        completion(json.dumps({"names": proposals.pop(0)}) if wants_names else "It is round.")(request)

    def search(request):
        words = parse_qs(urlsplit(request.path).query)["gsrsearch"][0]
        pages = []
        for index in range(1 if "nothing" in words else 4):
            route = f"/files/{len(llm.files)}.png"
            llm.files[route] = encoded(words, index)
            notes = {"LicenseShortName": {"value": "CC0"}, "Artist": {"value": "<a>A museum</a>"}}
            info = {"mime": "image/png", "width": 600, "height": 600, "url": "original", "descriptionurl": "page"}
            info["thumburl"] = llm.url + route
            pages.append({"index": index, "title": f"File:{route[7:]}", "imageinfo": [info | {"extmetadata": notes}]})
        as_json(200, {"query": {"pages": pages}})(request)

    llm.files |= {CHAT: answer, "/commons": search}
    store.workspace.write_manifest("objects", Manifest([Item("1", "1", "reused", {"caption": "A toilet bowl"})]))
    config = online(**{"corpus.captioning": {"backend": "endpoint", "model": "vlm"}})
    assert build_benchmark(store, config, tmp_path / "new", [], "things", 2) == 2
    benchmark = read(tmp_path / "new")
    assert set(summary(benchmark)) == {"Markhor goat", "A/B: Isetta car?"}
    records = [json.loads(line) for line in (tmp_path / "new" / "metadata.jsonl").read_text().splitlines()]
    assert len(records) == 8 and all(one["text"].endswith("It is round.") for one in records)
    assert {(one["author"], one["licence"], one["captioned_by"]) for one in records} == {("A museum", "CC0", "vlm")}

    asked = len(llm.requests)
    assert build_benchmark(store, config, tmp_path / "again", [], "things", 2) == 2 and len(llm.requests) == asked
    with pytest.raises(MVRAGError, match="not empty"):
        build_benchmark(store, config, tmp_path / "new", [], "things", 2)
    with pytest.raises(MVRAGError, match="None of the 1 names"):
        build_benchmark(store, config, tmp_path / "none", ["Nothing here"], "things", 2)
