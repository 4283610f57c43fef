import json

import pytest
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag_model.sources import DEFAULT_MODEL, PROBE_MODEL, fetch


def doctor(*options):
    result = CliRunner().invoke(app, ["doctor", "--json", *options], catch_exceptions=False)
    return result.exit_code, {one["name"]: one for one in json.loads(result.stdout)}


def test_each_part_is_checked_and_what_is_lacking_has_a_remedy(hub, dinov2, blender):
    hub.repos[PROBE_MODEL] = dinov2
    fetch(PROBE_MODEL, ["*"])
    blender.start()
    status, found = doctor()
    assert status == 0 and {"device", "driver", "memory", "compiler", "disk for work"} <= found.keys()
    assert [found[name]["state"] for name in ("Blender", "Java", PROBE_MODEL, DEFAULT_MODEL)] == [*["ok"] * 3, "note"]
    assert all(one["remedy"] for one in found.values() if one["state"] != "ok")


def test_a_missing_library_is_a_fault_before_blender_is_downloaded(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("mvrag.runs.installation.BLENDER_LIBRARIES", "absent.so.1")
    status, found = doctor()
    assert status == 1 and "libabsent" in found["Blender"]["found"] and "apt-get" in found["Blender"]["remedy"]
    assert not list(tmp_path.glob("mvrag/blender*"))


@pytest.mark.long
def test_the_benchmark_downloads_nothing_and_gives_the_authors_figures(hub):
    status, found = doctor("--benchmark")
    assert status == 0 and "2.98 s" in found["generation"]["found"] and "0.315 s" in found["training"]["found"]
