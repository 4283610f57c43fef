import pytest

from mvrag.store import Manifest
from mvrag.training.stages import prepare_base


@pytest.mark.parametrize(("given", "fov", "distance"), [({}, 35, 1.663), ({"fov": 50, "distance": 3}, 50, 3)])
def test_a_base_is_trained_for_the_given_camera_or_that_of_the_renders(
    store, configure, monkeypatch, given, fov, distance
):
    def stop(objects, classes, settings, **options):
        raise InterruptedError(settings.fov, settings.distance)

    monkeypatch.setattr("mvrag_model.training.train_base", stop)
    for asset in ("multiview_shards", "class_shards"):
        store.workspace.write_manifest(asset, Manifest([]))
    with pytest.raises(InterruptedError) as caught:
        prepare_base(store, configure(base_model={"checkpoint": None, "scratch": given}))
    assert caught.value.args == pytest.approx((fov, distance), abs=1e-3)
