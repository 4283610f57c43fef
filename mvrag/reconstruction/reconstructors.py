"""The ways from views to a shape. Each imports its libraries when it runs, since torch alone outlasts the fit."""

import logging
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mvrag.common import Failed
from mvrag.config import ReconstructionSettings
from mvrag.config.reconstruction import PUBLISHED_LGM
from mvrag.store import Cost, Model
from mvrag.store.parts import Part, Parts

if TYPE_CHECKING:
    from trimesh import Trimesh

    from mvrag.reconstruction.gaussians import Gaussians
    from mvrag.reconstruction.painting import Painter
    from mvrag.reconstruction.pictures import View

LGM_VIEW_SIZE = 256
# Raised when the same views and settings start to give another mesh.
MESH_VERSION = 3
MESHES_PER_PROCESS = 4
log = logging.getLogger(__name__)


class Reconstructor(Part):
    """A subclass writes `solve`."""

    cost = Cost(disk=10, serial=8)
    """Of one object, with all of its files."""
    uses_gpu = True
    """If so it runs in one process, since each would take its own share of the GPU's memory."""
    takes_any_views = False
    """If so `solve` gets every view that there is, from whatever sides."""

    def __init__(self, settings: ReconstructionSettings) -> None:
        self.settings = settings

    def solve(self, views: Sequence[View]) -> Trimesh | Gaussians | Painter:
        """The shape in the cameras' world, where Z is up. The views are at 0° (the front), 90°, 180° and 270°."""
        raise NotImplementedError

    def cache_key(self) -> object:
        values = self.settings.model_dump()
        return values if self.settings.method in RECONSTRUCTORS.table else [values, self.fingerprint()]

    @property
    def per_process(self) -> int:
        """As a work map's worker has it. gsplat draws on the GPU, whichever method made the shape."""
        return 0 if self.uses_gpu or find_spec("gsplat") else MESHES_PER_PROCESS

    def resolution(self, views: Sequence[View]) -> int:
        return min(self.settings.resolution, len(views[0].picture))


class Fit(Reconstructor):
    cost = Cost(disk=10, cpu=5)
    takes_any_views = True
    uses_gpu = False

    def solve(self, views: Sequence[View]) -> Painter:
        from mvrag.reconstruction.fit import fit_surface
        from mvrag.reconstruction.painting import Painter

        return Painter(*fit_surface(views, self.resolution(views)))


class WithLGM(Reconstructor):
    def models(self) -> list[Model]:
        from mvrag.reconstruction.weights import WEIGHTS_FILE

        return [Model("reconstruction.lgm", self.settings.lgm, files=(f"{WEIGHTS_FILE}|model.safetensors",))]

    @cached_property
    def network(self) -> Any:
        from mvrag.reconstruction.lgm import load_lgm

        return load_lgm(self.settings.lgm)

    def solve(self, views: Sequence[View]) -> Gaussians:
        from mvrag.reconstruction.lgm import predict_gaussians

        return predict_gaussians(self.network, views)


RECONSTRUCTORS = Parts[Reconstructor]("reconstruction.method", {"lgm": WithLGM, "fit": Fit}, Reconstructor)


def reconstructor_for(settings: ReconstructionSettings, view_size: int, *, download: bool = True) -> Reconstructor:
    """Its settings name what `auto` has come to. Weights that the user named are never passed over."""
    method = settings.method
    if method == "auto":
        method = "lgm" if view_size >= LGM_VIEW_SIZE and (not download or _has_lgm(settings.lgm)) else "fit"
    return RECONSTRUCTORS.named(method)(settings.changed(method=method))


def _has_lgm(source: str) -> bool:
    from mvrag.reconstruction.weights import WEIGHTS_FILE, find_weights

    try:
        return bool(find_weights(source))
    except Failed:
        if source != PUBLISHED_LGM:
            raise
    remedy = f"For LGM, check the connection, or set reconstruction.lgm to a copy of {WEIGHTS_FILE}."
    log.warning("LGM's weights (%s) cannot be downloaded, so the weight-free fit runs. %s", source, remedy)
    return False
