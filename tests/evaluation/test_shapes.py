import pytest
import trimesh

from mvrag.evaluation.scoring.shapes import with_shape_scores
from mvrag.store import Item, Manifest
from mvrag.store.upkeep import used_keys


@pytest.mark.usefixtures("blender")
def test_a_case_with_a_model_file_has_3d_scores_in_the_report(finished, tmp_path):
    lab = finished.copy(tmp_path / "lab")
    store = lab.store()
    # An STL has Z up, and our GLB has Y up.
    trimesh.creation.icosphere().apply_scale((5, 5, 7)).export(tmp_path / "egg.stl")
    benchmark = lab.read("benchmark")
    known = [case for case in benchmark.items if case.facts["object_content"]]
    facts = {"file": str(tmp_path / "egg.stl"), "root": str(tmp_path)}
    objects = [Item(case.id, case.facts["object_content"], "reused", facts) for case in known]
    store.workspace.write_manifest("objects", Manifest(objects))
    lab.run(["reconstructions", "eval_scores", "eval_report"], **{"evaluation.reconstructed_cases": None})
    cell = lab.cells()["known", "mvrag", "f_score"]
    assert cell["n"] == len(known) and 0 <= cell["value"] <= 1

    folder = store.workspace.folder("reconstructions/aa/egg")
    folder.mkdir(parents=True)
    trimesh.creation.icosphere().apply_scale((5, 7, 5)).export(folder / "model.glb")
    case = {"case": known[0].id}
    rows = [Item("right", "reconstructions/aa/egg", "computed", case), Item("none", "", "rejected", case)]
    right, none = with_shape_scores(store, lab.config(), rows, benchmark)
    assert right.facts["shape"]["scores"]["f_score"] > 0.99 and none.facts["shape"]["scores"] == {"f_score": 0}
    store.workspace.write_manifest("reconstructions", Manifest([right]))
    assert right.facts["shape"]["key"] in used_keys(store.workspace)
