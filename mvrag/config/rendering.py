"""What is rendered, and from where."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from mvrag.config.base import Settings

# Every object is scaled to just fit a sphere of this radius about the origin.
OBJECT_RADIUS = 0.5


def widened(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"write the lower bound first: [{bounds[1]}, {bounds[0]}]")
    return bounds


def axis_name(value: Any) -> Any:
    return value.strip().lower().removeprefix("+").replace("−", "-") if isinstance(value, str) else value


Bound = TypeVar("Bound")
Range = Annotated[tuple[Bound, Bound], BeforeValidator(widened), AfterValidator(ordered)]
Elevation = Annotated[float, Field(ge=-90, le=90)]
Axis = Annotated[Literal["x", "y", "z", "-x", "-y", "-z"], BeforeValidator(axis_name)]


class RenderSettings(Settings):
    """A range is [low, high], drawn from uniformly, or one fixed number. Angles are in degrees."""

    size: int = Field(256, ge=16, le=4096)
    """Width and height of each view, in pixels."""
    samples: PositiveInt | None = None
    """Light paths per pixel. By default 4, or 8 without the denoiser. A see-through object gets at least 32."""
    denoise: bool = True
    """Smooth the result with Open Image Denoise."""
    up: Axis | None = None
    """The axis of the files that points up, such as z. By default, as each format says. A table's `up` comes first."""
    front: Axis | None = None
    """The axis of the files that their front faces, such as -y. A table's `front` comes first."""
    elevation: Range[Elevation] = (-5.0, 30.0)
    """Elevation of the four orthogonal views."""
    azimuth_start: Range[float] = (0.0, 360.0)
    """Azimuth of the first orthogonal view. 0 always starts at the object's front."""
    fov: Range[Annotated[float, Field(ge=1, le=120)]] = (15.0, 60.0)
    """Field of view."""
    fill: Range[PositiveFloat] = (0.9, 1.0)
    """Share of the picture's width that the object's bounding sphere spans. Above 1, objects can be cropped."""
    random_views: Range[Annotated[int, Field(ge=0)]] = (2, 3)
    """Number of further views, from which retrieved images are simulated."""
    random_elevation: Range[Elevation] = (-10.0, 45.0)
    """Elevation of those further views."""
    timeout: PositiveFloat = 300.0
    """Seconds that one object may take."""
    max_file_megabytes: PositiveFloat = 500.0
    """Larger models, with their textures and other side files, are rejected."""
    max_faces: PositiveInt = 5_000_000
    """Models with more triangles are rejected."""
    max_texture_pixels: PositiveInt = 16384 * 16384
    """Models with a larger texture are rejected."""

    @property
    def samples_per_pixel(self) -> int:
        return self.samples or (4 if self.denoise else 8)

    def cache_key(self) -> dict[str, Any]:
        """The values that affect the pictures."""
        limits = {"timeout", "max_file_megabytes", "max_faces", "max_texture_pixels"}
        return self.model_dump(mode="json", exclude=limits)
