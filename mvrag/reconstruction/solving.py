"""From views to a shape in all its forms, whichever of them the reconstructor gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from trimesh import Trimesh

from mvrag.common import MVRAGError, Rejected
from mvrag.reconstruction.fusion import gaussians_of, surface_of
from mvrag.reconstruction.gaussians import Gaussians
from mvrag.reconstruction.mesh import surfaces_of_mesh
from mvrag.reconstruction.outlines import aligned
from mvrag.reconstruction.painting import Painter
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.reconstructors import Reconstructor
from mvrag.reconstruction.refining import refined_prediction
from mvrag.reconstruction.turning import degrees_between, starts_with_quarter_turns
from mvrag.reconstruction.volume import Surface
from mvrag_model.cameras import VIEW_COUNT

# Views that look along nearly one line, from either end, say nothing of depth.
LEAST_ANGLE = 30


@dataclass(frozen=True)
class Solution:
    surface: Surface
    paint: Painter
    gaussians: Gaussians


def solve(reconstructor: Reconstructor, views: Sequence[View]) -> Solution:
    """`views` are as `facing_front` orders them."""
    given = views
    if not reconstructor.takes_any_views:
        if not starts_with_quarter_turns([view.camera for view in views]):
            raise Rejected(f"{reconstructor.settings.method} needs views that start with four views 90° apart")
        given = views[:VIEW_COUNT]
    sides = combinations((view.camera.azimuth for view in given if view.shows_object), 2)
    if not any(LEAST_ANGLE <= degrees_between(*pair) <= 180 - LEAST_ANGLE for pair in sides):
        apart = f"{LEAST_ANGLE}° to {180 - LEAST_ANGLE}° apart"
        raise Rejected(f"an object must stand out from the background in two views that are {apart}")
    shape, resolution = reconstructor.solve(given), reconstructor.resolution(views)
    if isinstance(shape, Gaussians):
        agreeing = aligned([view for view in views if view.shows_object])
        surface = refined_prediction(surface_of(shape, views[0].camera, resolution), agreeing)
        return Solution(surface, Painter(surface, agreeing, hidden=shape), shape)
    if isinstance(shape, Painter):
        paint, discs, colours = shape, shape.surface, shape.around_vertices()
    elif isinstance(shape, Trimesh):
        surface, discs = surfaces_of_mesh(shape, resolution)
        paint = Painter(surface, views)
        colours = paint(discs.points, discs.normals)
    else:
        remedy = "Return a Trimesh or Gaussians."
        raise MVRAGError(f"{reconstructor.settings.method} gave a {type(shape).__name__}. {remedy}")
    return Solution(paint.surface, paint, gaussians_of(discs, colours))
