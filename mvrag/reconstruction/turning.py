"""Every method works in a world that is turned to put the most frontal view at azimuth 0°."""

from collections.abc import Sequence
from dataclasses import replace

from mvrag.reconstruction.pictures import View
from mvrag.views import Camera
from mvrag_model.cameras import VIEW_COUNT, orthogonal_azimuths


def degrees_between(one: float, other: float) -> float:
    return abs((one - other + 180) % 360 - 180)


def starts_with_quarter_turns(cameras: Sequence[Camera]) -> bool:
    expected = zip(cameras, orthogonal_azimuths(cameras[0].azimuth), strict=False)
    return len(cameras) >= VIEW_COUNT and all(degrees_between(one.azimuth, azimuth) < 1 for one, azimuth in expected)


def facing_front(views: Sequence[View], front: float) -> tuple[list[View], float]:
    """The views in the turned world, the most frontal first, and the azimuth that this one had.

    Four that start the list 90° apart still start it, at 0°, 90°, 180° and 270°.
    """
    quartered = starts_with_quarter_turns([view.camera for view in views])
    ring = VIEW_COUNT if quartered else len(views)
    first = min(range(ring), key=lambda index: degrees_between(views[index].camera.azimuth, front))
    start = views[first].camera.azimuth
    ordered = [*views[first:ring], *views[:first], *views[ring:]]
    azimuths = [(view.camera.azimuth - start) % 360 for view in ordered]
    if quartered:
        azimuths[:VIEW_COUNT] = orthogonal_azimuths(0)
    pairs = zip(ordered, azimuths, strict=True)
    return [replace(view, camera=replace(view.camera, azimuth=azimuth)) for view, azimuth in pairs], start
