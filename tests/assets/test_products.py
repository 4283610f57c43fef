import json
import re

import pytest
from PIL import Image

from mvrag.store import Workspace
from pipelines.definitions import defs
from tests.support.site import CONCEPTS


def with_list(site, monkeypatch, *rows):
    monkeypatch.chdir(site.root)
    (site.root / "list.csv").write_text("\n".join(["sku,name", *rows]))
    with (site.root / "mvrag.yaml").open("a") as file:
        file.write("products: {file: list.csv, meshes: false}\n")


def refresh():
    """Runs the job, and gives each row's state."""
    assert defs.resolve_job_def("generate_assets").execute_in_process().success
    return {row.id: row.state for row in Workspace().read_manifest("generated_assets").rows}


def test_a_promotion_and_a_new_photo_refresh_their_rows_and_a_rollback_brings_the_earlier_back(
    site, mvrag, monkeypatch
):
    assert site.workspace.read_manifest("generated_assets").rows == [] and not (site.root / "work/assets").exists()
    with_list(site, monkeypatch, f"01,{CONCEPTS[0].name}", f"02,{CONCEPTS[7].name}", "03,")
    assert re.search(r"generated_assets +generated_assets +3 ", mvrag("run", "--dry-run"))
    record = site.root / "work/assets/01/record.json"
    assert refresh() == {"01": "computed", "02": "computed", "03": "rejected"}
    assert site.workspace.summary("generated_assets")["to_check"] == 1
    first = record.read_text()

    site.add_photos(CONCEPTS[7])
    assert refresh() == {"01": "reused", "02": "computed", "03": "rejected"}
    mvrag("promote")
    assert refresh() == {"01": "computed", "02": "computed", "03": "rejected"}
    assert "promoted/training_run" in json.loads(record.read_text())["model"]

    mvrag("gc")
    mvrag("rollback")
    assert refresh() == {"01": "reused", "02": "reused", "03": "rejected"} and record.read_text() == first
    Image.open(site.root / "work/assets/earlier/01/2/view_0.png").verify()

    # The command finds the asset's work, and the other way round.
    (site.root / "list.csv").write_text(f"sku,name\n01,{CONCEPTS[0].name}\n04,{CONCEPTS[1].name}")
    mvrag("generate", "--prompts", "list.csv", "--workdir", "work", "--out", "work/assets")
    assert re.search(r"generated_assets +nothing to compute", mvrag("run", "--dry-run"))
    assert refresh() == {"01": "reused", "04": "reused"} and record.read_text() == first


@pytest.mark.long
def test_assets_need_no_training_and_retraining_ends_in_them(new_site, mvrag, monkeypatch):
    with_list(new_site, monkeypatch, f"01,{CONCEPTS[0].name}")
    assert refresh() == {"01": "computed"}
    assert new_site.workspace.headers().keys() == {"corpus", "bm25_index", "generated_assets"}
    assert "generated_assets" in defs.resolve_job_def("retrain").graph.node_dict
