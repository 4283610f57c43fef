import csv
import io
import json
import logging
from pathlib import Path

import pytest
from PIL import Image

from mvrag.common import MVRAGError
from mvrag.evaluation.methods.references import find_candidates
from mvrag.retrieval.stage import index_corpus
from mvrag.sources.photos.files import as_photo
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Item, Manifest
from tests.support import layouts
from tests.support.servers import as_json, status
from tests.support.web import COMMONS, OPENVERSE, query_of

QUICK = ["--model", "starter", "--steps", 1, "--probe-steps", 1]


@pytest.fixture
def run(mvrag, addresses, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "mvrag.yaml").write_text(json.dumps({"download": addresses | {"own_hosts": []}}))
    return mvrag


@pytest.fixture
def search(run):
    return lambda *arguments, **settings: json.loads(run("search", *arguments, "--json", **settings))


def titles(hits):
    return sorted(hit.get("title") or Path(hit["path"]).name for hit in hits)


def test_a_name_alone_gives_views_and_credits(web, server, run, search):
    web.on_commons("Markhor_goat_(1234567).jpg")
    web.on_commons("Markhor goat, male.jpg", width=800, licence="Public domain")
    web.on_commons("Markhor goat, tiny.jpg", width=400)
    server.files[web.on_commons("Markhor goat, gone.jpg")] = status(404)
    server.files[web.on_commons("Markhor goat, busy.jpg")] = status(429, Retry_After=600)
    web.on_commons("Markhor goat, restricted.jpg", licence="GFDL")
    web.on_openverse("=Markhor goat")
    web.on_openverse("Markhor goat", licence="pdm", width=6000, creator=None, tags=["zoo"])
    web.on_openverse("Markhor goat for sale", licence="by-nc")
    web.on_openverse("Markhor goat, drawn", category="illustration")
    web.on_openverse("Markhor goat, mature", mature=True)
    web.on_openverse("Markhor goat again", source="wikimedia")

    folder = Path(run("generate", "Markhor goat", "--web", *QUICK).strip())
    assert len(list(folder.glob("view_*.png"))) == len(list(folder.glob("reference_*.png"))) == 4
    credits = (folder / "credits.csv").read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(credits)))
    assert [row["file"] for row in rows] == [f"reference_{index}.png" for index in range(4)]
    assert {(row["title"], row["author"], row["licence"], row["url"]) for row in rows} == {
        ("Markhor_goat_(1234567).jpg", "Zoë K.", "CC BY-SA 4.0", "https://wiki.test/page/0"),
        ("Markhor goat, male.jpg", "Zoë K.", "Public domain", "https://wiki.test/page/1"),
        ("'=Markhor goat", "Tim S.", "CC BY 2.0", "https://flickr.test/photos/0"),
        ("Markhor goat", "", "Public Domain Mark 2.0", "https://flickr.test/photos/1"),
    }
    assert not server.asked("original") and server.asked("flickr") == ["/flickr/0.jpg"]

    server.requests.clear()
    used = json.loads((folder / "record.json").read_bytes())["references"]
    assert [{"file": hit.pop("path"), **hit} for hit in search("Markhor goat", "--web")] == used
    again = Path(run("generate", "--again", folder).strip())
    assert (again / "credits.csv").read_text("utf-8-sig") == credits
    assert server.asked() == ["/thumb/4/960px"]


def test_nothing_is_sent_unless_asked_and_the_message_offers_it(web, server, run, search, tmp_path, caplog):
    web.on_commons("Axolotl.jpg")
    layouts.write(tmp_path / "photos", {"leek.jpg": layouts.picture(0), "garlic.jpg": layouts.picture(1)})
    run("generate", "axolotl", *QUICK)
    assert search("axolotl", "--photos", "photos") == []
    assert caplog.text.count("--web would look") == 2
    with pytest.raises(MVRAGError, match="--web would look"):
        search("axolotl")
    run("run", "bm25_index", "--photos", "photos", **{"retrieval.web": True})
    assert search("axolotl", "--workdir", "work") == []
    assert server.requests == []
    assert titles(search("axolotl", "--workdir", "work", "--web")) == ["Axolotl.jpg"]


def test_own_photos_come_first_and_the_web_only_fills_up(web, server, search, tmp_path):
    layouts.write(tmp_path / "photos", {f"axolotl/{n}.jpg": layouts.picture(n) for n in range(2)})
    web.on_commons("Axolotl, a copy.jpg", layouts.picture(0, size=96))
    web.on_commons("Axolotl in a tank.jpg")
    assert titles(search("axolotl", "--photos", "photos", "--web", "-k", 2)) == ["0.jpg", "1.jpg"]
    assert server.requests == []
    hits = search("axolotl", "--photos", "photos", "--web")
    assert titles(hits[:2]) + titles(hits[2:]) == ["0.jpg", "1.jpg", "Axolotl in a tank.jpg"]
    assert len(search("axolotl", "--photos", "photos", "--web", "--exclude", hits[2]["path"])) == 2


def test_a_near_match_says_so_and_gives_way_to_the_very_thing(web, server, run, search, tmp_path, caplog):
    layouts.write(tmp_path / "photos", {"iPhone 15.jpg": layouts.picture(0), "leek.jpg": layouts.picture(1)})
    [hit] = search("iPhone 15 Pro", "--photos", "photos", "--web")
    assert "Pro" in hit["near"] and "\tonly near: " in run("search", "iPhone 15 Pro", "--photos", "photos")
    caplog.clear()
    folder = Path(run("generate", "iPhone 15 Pro", "--photos", "photos", *QUICK).strip())
    assert json.loads((folder / "record.json").read_bytes())["references"][0]["near"] == hit["near"]
    assert f"only near: {hit['near']}" in caplog.text

    web.on_commons("Citroën DS.jpg", about="In the street")
    web.on_commons("Citroën DS logo.jpg")
    web.on_commons("Renault 4.jpg", about="A rival of the Citroën DS")
    paper = {"retrieval.min_coverage": 0, "retrieval.min_score": 9.36}
    assert titles(search("a shiny Citroën DS on a road", "--web", **paper)) == ["Citroën DS.jpg"]
    assert server.asked("thumb") == ["/thumb/0/960px"]
    web.on_commons("iPhone 15 Pro.jpg")
    assert titles(search("iPhone 15 Pro", "--photos", "photos", "--web")) == ["iPhone 15 Pro.jpg"]


def test_the_message_names_the_cause_of_an_empty_result(web, server, search, caplog):
    web.on_commons("Okapi.jpg")
    server.files[web.on_commons("Tapir.jpg")] = status(404)
    [hit] = search("okapi", "--web")
    for prompt, cause in {"okapi": "each is excluded", "tapir": "answered 404", "???": "no openly licensed"}.items():
        assert search(prompt, "--web", "--exclude", hit["path"]) == [] and cause in caplog.messages[-1]


def test_further_pages_refill_and_openverse_is_spared_when_commons_has_enough(web, server, search):
    for number in range(53):
        path = web.on_commons(f"Okapi ({number}).jpg", licence="CC0" if number >= 48 else "GFDL")
        if number in (48, 49):
            server.files[path] = b"<html>Error</html>"
    assert titles(search("okapi", "--web")) == [f"Okapi ({number}).jpg" for number in (50, 51, 52)]
    for number in range(40):
        web.on_commons(f"Tapir ({number}).jpg")
    server.requests.clear()
    assert len(search("a photo of tapir", "--web")) == 4
    assert len(server.asked("thumb")) == 12 and not server.asked(OPENVERSE)


def test_licences_hold_for_both_services(web, server, search, caplog):
    for licence in ("CC0", "CC BY 4.0", "CC BY-SA 3.0 de"):
        web.on_commons(f"Okapi ({len(web.files)}).jpg", licence=licence)
    for licence in ("by-nc", "by-nd", "by-nc-sa"):
        web.on_openverse("Okapi", licence=licence)
    assert {hit["licence"] for hit in search("okapi", "--web")} == {"CC0", "CC BY 4.0", "CC BY-SA 3.0 de"}
    chosen = search("okapi", "--web", **{"retrieval.web_licences": "[cc0, by-nc]"})
    assert {hit["licence"] for hit in chosen} == {"CC0", "CC BY-NC 2.0"}
    asked = [query_of(request)["license"] for request in server.requests if request.route == OPENVERSE]
    assert asked == ["by,by-sa,cc0,pdm", "by-nc,cc0,pdm"]
    assert search("okapi", "--web", **{"retrieval.web_licences": "[by-nc-nd]"}) == []
    assert "retrieval.web_licences" in caplog.text


def test_limits_and_faults_of_the_services(web, server, search, run, monkeypatch, caplog):
    web.on_commons("Okapi.jpg")
    web.on_openverse("Okapi")
    web.anonymous_searches = 0
    server.faults[COMMONS] = [status(429, Retry_After=0)]
    assert titles(search("okapi", "--web")) == ["Okapi.jpg"]
    assert "Set OPENVERSE_TOKEN" in caplog.text and len(server.asked(OPENVERSE)) == 1

    monkeypatch.setenv("OPENVERSE_TOKEN", "an-old-token")
    assert titles(search("okapi", "--web")) == ["Okapi.jpg"] and "a new token" in caplog.text
    monkeypatch.setenv("OPENVERSE_TOKEN", web.token)
    assert titles(search("okapi", "--web")) == ["Okapi", "Okapi.jpg"]
    assert {request.route for request in server.requests if "Authorization" in request.headers} == {OPENVERSE}
    assert "-token" not in caplog.text

    server.files |= {COMMONS: status(429, Retry_After=600), OPENVERSE: status(503)}
    assert len(search("okapi", "--web")) == 2
    with pytest.raises(MVRAGError, match=r"could not be searched for 'tapir'.*download\.contact.*503"):
        run("generate", "tapir", "--web", *QUICK)
    server.files[COMMONS] = as_json(200, {"error": {"code": "cirrussearch-too-busy-error"}})
    with pytest.raises(MVRAGError, match="could not be searched"):
        search("tapir", "--web")


def test_evaluation_takes_from_the_web_no_copy_of_a_scored_photo(web, server, store, online, tmp_path):
    scored = layouts.picture(7, size=200)
    smaller = io.BytesIO()
    Image.open(io.BytesIO(scored)).crop((10, 10, 190, 190)).resize((120, 120)).save(smaller, "PNG")
    web.on_commons("Okapi.jpg", scored)
    web.on_openverse("Okapi", smaller.getvalue())
    flaky = web.on_commons("Okapi, a calf.jpg")
    web.on_commons("Okapi, grazing.jpg")
    corpus = Manifest(folder_photos(store, layouts.write(tmp_path / "photos", {"okapi/IMG_2.jpg": scored})))
    case = {"caption": "okapi", "split": "unseen", "photos": [as_photo(corpus.items[0])], "pool": None}
    benchmark = Manifest([Item("okapi", "key", "computed", case | {"unrelated": [], "true_views": None})])

    def references(**settings):
        config = online(**settings)
        found = find_candidates(store, config, index_corpus(store, config, corpus), benchmark)
        assert all((store.workspace.root / photo["file"]).exists() for photo in found.relevant["okapi"])
        return titles(found.relevant["okapi"])

    assert references() == [] and server.requests == []
    server.faults[flaky] = [status(503)]
    assert references(retrieval={"web": True}) == ["Okapi, grazing.jpg"]
    assert references(retrieval={"web": True}) == ["Okapi, a calf.jpg", "Okapi, grazing.jpg"]
    server.requests.clear()
    store.workspace.touched.clear()
    assert len(references(retrieval={"web": True})) == 2 and server.requests == []
    assert sum(key.startswith("fetched_photos/") for key in store.workspace.touched) == 4
