"""Where the objects, the classes of 2D mode and the retrieval corpus come from."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from mvrag.config.base import Settings


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or "@" in parts.netloc:
        raise ValueError("give an http or https address, without a query or a password")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class ObjectSettings(Settings):
    folder: Path | None = None
    """Your own 3D files. Takes the place of `dataset`."""
    dataset: str | None = None
    """Without a folder: objaverse, objaverse_xl, gobjaverse, whose ready-made renders need no Blender, or demo, which
    the demo and starter profiles take by default."""
    count: PositiveInt = 90_000
    """Size of the seeded sample of a data set. A larger sample contains every smaller one."""
    licences: tuple[str, ...] = ()
    """Sample only objects under these licences, such as [cc0, by]. By default, under any."""
    keep_files: bool = False
    """Download a data set's files before rendering, and keep them, at 11 MB each. By default each is fetched for its
    render and then deleted, so other render settings fetch it again."""
    xl_parts: tuple[Literal["sketchfab", "smithsonian", "github"], ...] = Field(
        ("sketchfab", "smithsonian", "github"), min_length=1
    )
    """The parts of Objaverse-XL to sample from."""
    xl_list: Path | None = None
    """A parquet file with Objaverse-XL's columns, to sample from in place of the full lists."""
    gobjaverse_folder: Path | None = None
    """G-buffer Objaverse's renders on disk, as folders or tars. By default they are downloaded."""


class ClassSettings(Settings):
    folder: Path | None = None
    """Photos for 2D mode: a folder for each class, or ImageNet in any of its layouts. Takes the place of `dataset`."""
    dataset: str = "corpus"
    """corpus; imagenet21k, as single classes from image-net.org; or imagenet21k_hub, as shards, with a hub token."""
    max_classes: PositiveInt = 516
    """ImageNet's classes are tried in a seeded order until this many have passed by name and size."""
    max_photos: int = Field(200, ge=2)
    """Most photos that are read from one ImageNet class."""
    hub_shards: int = Field(128, ge=1, le=2048)
    """Shards that imagenet21k_hub downloads. Each holds a shuffled 2048th of the data set."""


class CaptioningSettings(Settings):
    backend: Literal["none", "transformers", "endpoint"] = "none"
    """What captions photos: a vision-language model on this machine, or an OpenAI-compatible endpoint."""
    model: str = "Qwen/Qwen3-VL-4B-Instruct"
    """A hub id or folder, or the endpoint's name for its model."""
    url: BaseUrl | None = None
    """An endpoint other than the LLM's, such as http://localhost:8000/v1. Its key is MVRAG_CAPTION_KEY."""
    photos: Literal["uncaptioned", "all"] = "uncaptioned"
    """Which photos are described. The description is added to the caption or name that a photo has."""
    max_tokens: PositiveInt = 80
    """Longest description from a model on this machine."""


class CorpusSettings(Settings):
    folders: tuple[Path, ...] = ()
    """Photos to retrieve from: loose files, tar shards, or COCO. The demo's objects bring their own."""
    lists: tuple[Path, ...] = ()
    """Parquet files of captions and addresses, or folders of them, such as LAION's. Only hits are downloaded."""
    coco: Literal["val2017", "train2017"] | None = None
    """A part of COCO to download, if there are no folders."""
    commons: tuple[str, ...] = ()
    """Concepts whose photos are downloaded from Wikimedia Commons."""
    commons_photos: int = Field(8, ge=1, le=40)
    """Photos of each such concept."""
    captioning: CaptioningSettings = CaptioningSettings()
    """Captions from a vision-language model."""


class DownloadSettings(Settings):
    timeout: PositiveFloat = 60.0
    """Seconds that a server may stay silent, or fall behind the lowest rate."""
    min_kilobytes_per_second: PositiveFloat = 10.0
    """The lowest rate. A slower transfer is given up."""
    attempts: int = Field(4, ge=1, le=10)
    """Tries for each file in one run."""
    max_wait: float = Field(310.0, ge=0)
    """Longest pause between two tries, in seconds. The hub counts requests over five minutes."""
    check_disk: bool = True
    """Refuse to start a run whose downloads exceed the free disk space."""
    contact: str = Field("", pattern=r"^[ -~]*$")
    """Your email address or web page, for the User-Agent header. Wikimedia asks for one."""
    hub_url: BaseUrl | None = None
    """A mirror of the hub's data sets. By default HF_ENDPOINT or the hub itself, which alone get your token."""
    gobjaverse_url: BaseUrl = "https://virutalbuy-public.oss-cn-hangzhou.aliyuncs.com/share/aigc3d"
    """G-buffer Objaverse."""
    github_url: BaseUrl = "https://raw.githubusercontent.com"
    """Objaverse-XL's files on GitHub."""
    smithsonian_url: BaseUrl = "https://3d-api.si.edu"
    """Objaverse-XL's files at the Smithsonian."""
    imagenet_url: BaseUrl = "https://image-net.org/data/winter21_whole"
    """ImageNet-21K's tar of each class."""
    coco_url: BaseUrl = "http://images.cocodataset.org"
    """COCO's zip files."""
    commons_url: BaseUrl = "https://commons.wikimedia.org/w/api.php"
    """The API of Wikimedia Commons."""
    openverse_url: BaseUrl = "https://api.openverse.org/v1"
    """The API of Openverse."""
    own_hosts: tuple[str, ...] = ()
    """Private hosts that a list of photos' addresses may name, as host or host:port. All others are refused."""


class DemoSettings(Settings):
    world: str = "demo"
    """Seeds the invented concepts. Two worlds share no name."""
    concepts: int = Field(72, ge=2)
    """Invented concepts, with one 3D object each."""
    photographed: int = Field(72, ge=2)
    """How many of them also have photos."""
    photos_per_concept: int = Field(8, ge=2)
    """Photos of different instances of each."""
    photo_size: int = Field(96, ge=32, le=1024)
    """Side of a photo, in pixels."""
