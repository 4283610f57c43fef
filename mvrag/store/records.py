"""What each asset says of its items. These are also the stored formats, so a field is never renamed.

No field is required: stages add to a record, and a row that is left out may have none.
"""

from typing import Any, Literal

# Before Python 3.12, pydantic reads no other.
from typing_extensions import TypedDict

Facts = dict[str, Any]
"""JSON that only the module that wrote it takes apart."""
# The fields that name another stored item, or a file in one. `mvrag gc` keeps those.
KEY_FIELDS, PATH_FIELDS = ("key", "render", "true_views", "base"), ("file", "model")


class Credited(TypedDict, total=False):
    caption: str
    title: str
    licence: str
    author: str
    url: str
    file: str
    """Absolute, or relative to the work folder."""


class Object(Credited, total=False):
    root: str
    """The folder that its file may read from."""
    remote: list[str | None]
    """The host, path and any listed SHA-256 of a data set's file. Unless it is kept, it has no `file` or `root`."""
    up: str
    front: str
    """Axes of the file, as its table has them."""
    gobjaverse: str
    """Its id in G-buffer Objaverse, which has its renders and no file."""


_Classed = TypedDict("_Classed", {"class": str}, total=False)


class Photo(Credited, _Classed, total=False):
    """A `class` takes the place of the concept when photos are grouped."""

    id: str
    key: str
    """Its row's id and content, where it travels without the row."""
    concept: str
    wnid: str
    written: bool
    """False where the caption is made from a name."""
    member: str
    span: list[int]
    """The offset and size of that member, if the file is a tar."""
    problem: str
    prompt: str
    score: float | None
    """Of a reference. None unless it was retrieved."""
    near: str
    """Why its caption does not name the very thing that was asked for."""
    address: str
    """Of the picture, where `url` is its page. A photo without a `file` is downloaded from one of them."""
    licence_url: str


class Render(TypedDict, total=False):
    caption: str
    content: str
    """The object's key."""
    views: int
    device: str | None
    notes: list[str]
    """What was left out or read otherwise, as phrases that continue the file's name."""


class RatedRender(Render, total=False):
    render: str
    score: float
    colour_diversity: float
    texture_complexity: float
    consistency: float
    coverage: float
    flat_share: float
    flagged: bool


class SimulatedRetrieval(Render, total=False):
    render: str
    elevation: float
    azimuth_from_front: float


class IndexShard(TypedDict, total=False):
    key: str
    """Where it travels without its row."""
    captions: int
    members: str
    """A digest of its photos."""
    list: str
    """The name of the caption list that it is a part of."""
    left_out: int


class Index(TypedDict, total=False):
    captions: int
    space: list[str]
    """What a retriever must be to read it."""
    shards: list[IndexShard]
    """Without them, the item's own folder is the index."""


class Case(TypedDict, total=False):
    caption: str
    """The prompt."""
    split: Literal["unseen", "known"]
    photos: list[Photo]
    """Scored against, and never references."""
    pool: list[Photo] | None
    """Its own references, or None where they are retrieved."""
    other_photos: list[Photo]
    """More of an unseen concept's, by which copies of its folder are known."""
    unrelated: list[Photo]
    """Of other concepts, for the controls."""
    true_views: str | None
    object_content: str | None


class Checkpoint(TypedDict, total=False):
    model: str
    """What `from_pretrained` loads, through `model_source`."""
    adapter: str | None
    name: str
    revision: str
    toy: bool
    image_size: int
    base: str
    data: list[str]
    """The digests of the shards that it was trained on."""
    steps: int
    best_step: int
    validation_loss: dict[str, float]
    """By step."""
    samples: str
    curves: str
    final_loss: dict[str, float]
    experiment: str
    """The one that it was promoted from."""
    trained_cases: list[str]
    """Those of the work folder's unseen cases that this experiment trained on."""


class Result(_Classed, total=False):
    """One method on one case. Generation, reconstruction and scoring each fill in their part."""

    method: str
    case: str
    references: list[Photo]
    alpha: float
    seed: int
    steps: int
    probe_steps: int
    guidance: float
    seconds: float
    device: str
    precision: str
    toy: bool
    attempts: int
    tuning_steps: int
    final_loss: float
    reconstruction: Facts
    shape: Facts
    """The reconstruction's 3D `scores`, and the `key` under which they are stored."""
    split: str
    scores: dict[str, float]


class ListedAsset(TypedDict, total=False):
    """One row of a product list."""

    caption: str
    folder: str
    """Absolute, or relative to the work folder."""
    doubts: list[str]


class Method(TypedDict, total=False):
    group: str
    about: str
    value: float | None
    """Its place on the axis of its study's plot."""
    not_run: str | None
    model: str
    revision: str


class SkippedType(TypedDict):
    type: str
    files: int
    example: str


class Summary(TypedDict, total=False):
    """What an asset says of itself. Dagster shows it as metadata."""

    source: str
    side_files: int
    skipped: list[SkippedType]
    """With the side files and the rows, every file of the source."""
    revision: str
    references: Literal["own", "corpus"]
    is_ood_eval: bool
    threshold: float
    flagged: int
    judge: str
    judge_model: str | None
    steps: int
    best_step: int
    validation_loss: dict[str, float]
    augment: Facts
    variations: int
    samples: int
    held_out: int
    packed_for: str
    """The digest of what was held out."""
    drawn_with: Facts
    captions: int
    list_parts: int
    gate: Facts
    methods: dict[str, Method]
    model: dict[str, str]
    made_from: dict[str, str]
    """Upstream asset → the digest that it had."""
    text_only_fallbacks: int
    withheld_photos: int
    from_views: list[str]
    """The cases whose references are renders of their own object."""
    reconstructor: str
    models: dict[str, dict[str, str]]
    not_computed: dict[str, str]
    own_metrics: dict[str, Facts]
    sets: Facts
    whole_photos: int
    retrievers: Facts
    clip_names: Facts
    scores: dict[str, dict[str, float]]
    report: str
    candidate: str
    promoted: bool
    verdict: str
    to_check: int
    index: str
