"""verify, gc and rollback on real renders and real weights."""

import tarfile
from pathlib import Path

from mvrag.store.promoted import History, serving
from mvrag.store.upkeep import collect_garbage, verify
from mvrag.store.workspace import model_source
from mvrag_model import MVRAGPipeline
from tests.support.site import Site, wait_for


def test_gc_after_a_kill_and_another_asset_keeps_the_finished_renders(new_site):
    def finished():
        return {path.parent for path in new_site.root.glob(f"work/store/renders/*/{'?' * 32}/record.json")}

    with new_site.started("run", "renders", "--set=render.samples=128") as run:
        wait_for(finished)
        run.kill()
    before = finished()
    assert not new_site.workspace.header("renders")
    new_site.call("run", "bm25_index")
    new_site.call("gc")
    assert finished() == before


def test_a_released_promotion_outlives_the_loss_of_its_plot(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    workspace = Site(tmp_path).workspace
    promoted = History.read(workspace).current
    weights = (workspace.folder(promoted.key) / "model/adapter.safetensors").read_bytes()
    (workspace.folder(promoted.key) / "losses.png").unlink()
    assert verify(workspace) == {f"store/{promoted.key}": "losses.png is missing"}
    collect_garbage(workspace, dry_run=False)
    source = Path(model_source(workspace, serving(workspace)))
    assert (source / "adapter.safetensors").read_bytes() == weights
    assert MVRAGPipeline.from_pretrained(source).resampler is not None
