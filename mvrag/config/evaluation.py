"""What is evaluated, and how."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mvrag.config.base import Settings
from mvrag.config.reconstruction import SegmentationSettings
from mvrag.config.retrieval import CLIP_MODEL, SIGLIP_MODEL

OOD_EVAL = "yosepyossi/OOD-Eval"
INCEPTION_URL = (
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth"
)
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
_Baseline = Literal["imagedream", "dreambooth"]
_Ablation = Literal["training", "reference_count", "noise", "variance", "alpha"]
Study = Literal["all", "metrics", "rerendered", _Baseline, _Ablation, "clip_names", "retrievers"]


class BenchmarkSettings(Settings):
    folder: Path | None = None
    """Photos to score against: a folder for each prompt, imagefolder metadata or parquet. Replaces `dataset`."""
    dataset: str | None = Field(None, pattern=r"^\w[\w.-]*/\w[\w.-]*$")
    """The same from the hub, such as yosepyossi/OOD-Eval. With neither, a share of your data is held out."""
    references: Literal["auto", "own", "corpus"] = "auto"
    """own gives half of each prompt's photos as its references. auto is corpus for a folder beside corpus.folders."""
    is_ood_eval: bool = False
    """Says that `folder` is a copy of the paper's OOD-Eval, so that the report shows the published values."""
    held_out_share: float = Field(0.15, gt=0, lt=1)
    """Share of the concepts and objects that is never trained on."""
    max_cases: int = Field(200, ge=1)
    """Most concepts to hold out, or to take from a given benchmark."""
    known_cases: int = Field(8, ge=0)
    """Training concepts that are also evaluated, to show that retrieval does them no harm. IND-Eval has 50."""


class GenerationSettings(Settings):
    steps: int | None = Field(None, ge=1)
    """DDIM steps. By default the model's own: 50 for MVDream's family."""
    probe_steps: int | None = Field(None, ge=1)
    """Steps of the text-only pass that sets α. By default the model's own: 10."""
    guidance: float | None = Field(None, ge=0)
    """Classifier-free guidance. By default the model's own: 5 for MVDream's family."""
    alpha: float | None = Field(None, ge=0, le=1)
    """A fixed weight of the text, in place of the probe's."""
    elevation: float = Field(15, ge=-90, le=90)
    """In degrees, for concepts that have no true views to match."""


class ImageDreamSettings(Settings):
    pixel_model: str | None = "ashawkey/imagedream-ipmv-diffusers"
    """ImageDream-P: a hub id, a folder or a .pt file."""
    local_model: str | None = "Peng-Wang/ImageDream/sd-v2.1-base-4view-ipmv-local.pt"
    """ImageDream-L: a hub id, a folder, a .pt file, or `starter` as a stand-in."""
    negative_prompt: str = ""
    """The text of the unconditional pass. Empty, as for the other methods."""
    segment: bool = True
    """Cut the object out of each reference with Grounded-SAM. Otherwise photos are used whole."""


class DreamBoothSettings(Settings):
    steps: int = Field(600, ge=1)
    """Optimizer steps for each prompt."""
    batch_size: int = Field(4, ge=1)
    """References in each step."""
    learning_rate: float = Field(2e-6, gt=0)
    """AdamW's constant rate, for the whole U-Net."""
    identifier: str = "sks"
    """The rare word ahead of the prompt, which comes to mean the object in the references."""
    class_samples: int = Field(16, ge=1)
    """Objects of the class that the untuned model generates, for the class-preservation loss."""
    class_weight: float = Field(1.0, ge=0)
    """Weight of that loss beside the references'. 0 leaves it out."""
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    """auto is bf16 on a GPU that has it, fp16 on an older GPU, and fp32 elsewhere."""


class EvaluationSettings(Settings):
    checkpoint: str | None = None
    """A hub id, folder or `starter` to evaluate in place of the training run."""
    studies: tuple[Study, ...] = ()
    """The further tables to compute: all, or some of metrics, rerendered, imagedream, dreambooth, training,
    reference_count, noise, variance, alpha, clip_names and retrievers."""
    metrics: tuple[str, ...] = ()
    """Further metrics: one of ours by name, such as clip or fid, or your own as package.module:Class."""
    study_cases: int | None = Field(None, ge=1)
    """How many cases of each split the baselines and ablations run on. By default, all."""
    reconstructed_cases: int | None = Field(None, ge=0)
    """How many cases are turned into 3D assets: unseen ones, then known ones with a mesh. By default, all."""
    views: tuple[Path, ...] = ()
    """Other methods' results, each a folder with a folder of four views for each prompt. Its name names the method."""
    compare_with: Path | None = None
    """An earlier report or work folder. By default, this work folder's last report that had other scores."""
    dinov2_model: str = "facebook/dinov2-base"
    """Hub id or folder of the DINOv2 that scores similarity."""
    clip_model: str | None = CLIP_MODEL
    """Hub id or folder of the CLIP that scores, in open_clip's layout."""
    siglip_model: str | None = SIGLIP_MODEL
    """Hub id or folder of the SigLIP that scores."""
    ir_weights: Path | None = None
    """The Instance Retrieval model's file, from the Kaggle data set louieshao/guieweights0732."""
    inception_weights: str | None = INCEPTION_URL
    """Address or path of torch-fidelity's Inception weights, for FID and IS."""
    alexnet_weights: str | None = ALEXNET_URL
    """Address or path of torchvision's AlexNet weights, for LPIPS."""
    retry_minutes: float = Field(60, ge=0)
    """How long weights that could not be downloaded are not asked for again."""
    segment_photos: bool = False
    """Cut the object out of each held-out photo before scoring against it, as the paper does."""
    segmentation: SegmentationSettings = SegmentationSettings()
    """Grounded-SAM, for the held-out photos and for ImageDream's references."""
    imagedream: ImageDreamSettings = ImageDreamSettings()
    """The ImageDream baselines."""
    dreambooth: DreamBoothSettings = DreamBoothSettings()
    """The MVDreamBooth baseline."""
    reference_counts: tuple[Annotated[int, Field(ge=1, le=16)], ...] = (1, 2, 3, 4, 6, 8)
    """The numbers of references that the reference_count study tries."""
    fixed_alphas: tuple[Annotated[float, Field(ge=0, le=1)], ...] = (0.0, 0.25, 0.5, 0.75, 1.0)
    """The weights of the text that the alpha study tries."""
    distractor_captions: Path | None = None
    """Captions without photos, which the retrievers study adds: JSON lines with a `text`, plain or gzipped."""

    def runs(self, study: str) -> bool:
        return study in self.studies or "all" in self.studies


class PromotionSettings(Settings):
    metric: str = "dinov2"
    """The score that decides: dinov2, dinov2_views, psnr, ssim, or another for which higher is better."""
    min_gain: float = 0.0
    """The whole interval of a candidate's gain over the model that serves must lie above this."""
