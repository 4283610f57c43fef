import shutil

from tests.support.ui import opened_ui


def test_a_lone_report_after_a_held_out_concept_is_removed_says_what_to_launch(site, browser):
    case = next(case for case in site.workspace.read_manifest("benchmark").items if case.facts["split"] == "unseen")
    shutil.rmtree(site.root / "photos" / case.facts["caption"])
    (site.root / "objects" / f"{case.facts['caption']}.glb").unlink()
    site.call("run", "multiview_shards", "class_shards")
    with opened_ui(site, browser) as ui:
        run = ui.materialize("eval_report")
        assert run.is_failure
        ui.open(f"/runs/{run.run_id}")
        ui.shows("generations is out of date, as benchmark has changed since")
