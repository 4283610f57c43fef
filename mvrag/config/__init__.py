"""Every setting of the pipeline, in one frozen object. A profile changes values, never code paths."""

from pathlib import Path

from pydantic import Field

from mvrag.config.base import Settings
from mvrag.config.curation import AestheticSettings, ClassFilterSettings, VariationSettings
from mvrag.config.evaluation import BenchmarkSettings, EvaluationSettings, GenerationSettings, PromotionSettings
from mvrag.config.reconstruction import ReconstructionSettings
from mvrag.config.rendering import RenderSettings
from mvrag.config.retrieval import RetrievalSettings
from mvrag.config.sources import ClassSettings, CorpusSettings, DemoSettings, DownloadSettings, ObjectSettings
from mvrag_model.training.settings import AugmentSettings, ScratchSettings, TrainingSettings


class ComputeSettings(Settings):
    workers: int | None = Field(None, ge=1)
    """Processes for per-item stages. By default, one for each core."""
    ray_address: str | None = Field(None, pattern=r"^(auto|[\w.\[\]:-]+:\d+)$")
    """host:port of a running Ray cluster, or auto. Its nodes must see the work folder and data at the same paths."""
    gpus_per_worker: float = Field(0, ge=0, le=1)
    """On Ray: the share of a GPU for each worker of the stages that can use one."""
    connections: int = Field(8, ge=1, le=256)
    """Requests in flight, for stages that wait on the network."""
    max_failed_share: float = Field(0.1, ge=0, le=1)
    """An asset fails when more than this share of its items fail. Rejected items do not count."""
    train_on_cpu: bool = False
    """Train a full-sized model where there is no GPU, at minutes for each step. Otherwise such a run stops."""


class BaseModelSettings(Settings):
    checkpoint: str | None = "ashawkey/mvdream-sd2.1-diffusers"
    """Hub id, folder, .pt file or `starter`. With null, a toy-sized base is trained from nothing."""
    adapter: str | None = "ashawkey/imagedream-ipmv-diffusers"
    """Where the adapter, Resampler and image encoder start from, if the checkpoint has none."""
    front_azimuth: float = 90.0
    """The azimuth from which the base model sees an object's front: 90 for MVDream, 0 for the starter."""
    scratch: ScratchSettings = ScratchSettings()
    """The base that is trained when there is no checkpoint."""


class ProductSettings(Settings):
    file: Path | None = None
    """A table of products, or a text file with a name on each line. Without one, generated_assets does nothing."""
    out: Path | None = None
    """Gets a folder for each row, index.csv and index.html. By default, assets/ in the work folder."""
    meshes: bool = True
    """Make a 3D asset of each row, and not only its four views."""
    batch_size: int = Field(1, ge=1)
    """Rows computed together. 8 suits a large GPU."""


class Config(Settings):
    profile: str = "demo"
    """The values to start from: demo, finetune, paper or starter. By default the work folder's; in a new one,
    finetune if you name any data."""
    seed: int = Field(0, ge=0)
    """Seeds cameras, augmentations, the held-out share and generation."""
    objects: ObjectSettings = ObjectSettings()
    """The 3D objects of 3D mode."""
    classes: ClassSettings = ClassSettings()
    """The photo classes of 2D mode."""
    corpus: CorpusSettings = CorpusSettings()
    """The photos that generation retrieves."""
    confirm_loss: str = ""
    """The code that a run prints when it stops for missing files. It lets one run go on without them."""
    demo: DemoSettings = DemoSettings()
    """The built-in world of the demo and starter profiles."""
    download: DownloadSettings = DownloadSettings()
    """Where public data sets are fetched from, and how patiently."""
    render: RenderSettings = RenderSettings()
    """Blender's views of each object."""
    aesthetic: AestheticSettings = AestheticSettings()
    """The filter against plain objects."""
    augment: AugmentSettings = AugmentSettings()
    """How renders become targets and simulated retrievals."""
    variations: VariationSettings = VariationSettings()
    """Simulated retrievals that an image model draws."""
    class_filter: ClassFilterSettings = ClassFilterSettings()
    """The filter against classes that are not visually unified."""
    retrieval: RetrievalSettings = RetrievalSettings()
    """Search and its gate."""
    benchmark: BenchmarkSettings = BenchmarkSettings()
    """The concepts that are kept out of training and evaluated."""
    base_model: BaseModelSettings = BaseModelSettings()
    """The frozen model that training starts from."""
    training: TrainingSettings = TrainingSettings()
    """Fine-tuning of the adapter."""
    generation: GenerationSettings = GenerationSettings()
    """Sampling, for the benchmark and for `mvrag generate`."""
    reconstruction: ReconstructionSettings = ReconstructionSettings()
    """From four views to a 3D asset."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """Scores."""
    promotion: PromotionSettings = PromotionSettings()
    """When a newly trained model replaces the current one."""
    products: ProductSettings = ProductSettings()
    """The list of names that the served model makes assets of."""
    compute: ComputeSettings = ComputeSettings()
    """Parallelism. Nothing here changes a result."""

    @property
    def variations_per_object(self) -> int:
        """The "no augmentation" ablation has none."""
        return self.variations.per_object if self.augment.enabled else 0
