"""From views to a shape in all its forms, whichever of them the reconstructor gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimesh import Trimesh

from mvrag.common import MVRAGError, Rejected
from mvrag.reconstruction.fusion import gaussians_of, surface_of
from mvrag.reconstruction.gaussians import Gaussians
from mvrag.reconstruction.mesh import surfaces_of_mesh
from mvrag.reconstruction.outlines import aligned
from mvrag.reconstruction.painting import Painter
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.reconstructors import Reconstructor
from mvrag.reconstruction.turning import starts_with_quarter_turns
from mvrag.reconstruction.volume import Surface
from mvrag_model.cameras import VIEW_COUNT


@dataclass(frozen=True)
class Solution:
    surface: Surface
    paint: Painter
    gaussians: Gaussians


def solve(reconstructor: Reconstructor, views: Sequence[View]) -> Solution:
    """`views` are as `facing_front` orders them."""
    if not starts_with_quarter_turns([view.camera for view in views]):
        raise Rejected(f"{reconstructor.settings.method} needs views that start with four views 90° apart")
    four = views[:VIEW_COUNT]
    shown = [view.shows_object for view in four]
    if not (any(shown[::2]) and any(shown[1::2])):
        raise Rejected("an object must stand out from the background in two neighbouring views")
    shape, resolution = reconstructor.solve(four), reconstructor.resolution(views)
    if isinstance(shape, Gaussians):
        surface = surface_of(shape, views[0].camera, resolution)
        paint = Painter(surface, aligned([view for view in views if view.shows_object]), hidden=shape)
        return Solution(surface, paint, shape)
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
