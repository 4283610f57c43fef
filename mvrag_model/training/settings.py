"""What a training run can be told. Imports no torch."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

Mode = Literal["3d", "2d"]

HEAD_WIDTH = 32

_EXECUTION_ONLY = {"micro_batch_size", "gradient_checkpointing", "compile", "workers", "launch"}
_EXECUTION_ONLY |= {"checkpoint_every", "sample_every"}


class _Bounded:
    def _within(self, low: float, high: float, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
                raise ValueError(f"{name} must be {bounds}, not {value}")


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(_Bounded):
    enabled: bool = True
    """Off is the paper's "no augmentation" ablation: references are the plain random views."""
    perspective: float = 0.15
    """How far each corner may move, as a share of the side."""
    rotation: float = 20.0
    """Largest turn, in degrees."""
    min_crop: float = 0.65
    """Smallest share of the area that a resized crop keeps."""
    colour_jitter: float = 0.2
    """Largest change of brightness, contrast and saturation."""
    hue_jitter: float = 0.03
    """Largest change of hue, as a share of the colour circle."""
    clutter_share: float = 0.0
    """Share of references that get a cluttered background in place of a plain one."""
    grey: tuple[float, float] = (0.54, 0.75)
    """Range of the targets' random grey, from 0 (black) to 1 (white). The default is the published model's."""

    def __post_init__(self) -> None:
        self._within(0, 0.4, "perspective")
        self._within(0, 180, "rotation")
        self._within(0.001, 1, "min_crop")
        self._within(0, 0.999, "colour_jitter")
        self._within(0, 0.5, "hue_jitter")
        self._within(0, 1, "clutter_share")
        if not 0 <= self.grey[0] <= self.grey[1] <= 1:
            raise ValueError(f"grey must be [low, high] within 0 and 1, not {list(self.grey)}")


@dataclass(frozen=True, kw_only=True)
class LoopSettings(_Bounded):
    """What both kinds of run share."""

    steps: int = 11_000
    """Optimizer steps, of both modes together."""
    batch_size: int = 24
    """Objects or photos per step, over all processes."""
    learning_rate: float = 5e-6
    """Peak learning rate."""
    warmup_steps: int = 0
    """Steps over which the learning rate rises from zero."""
    decay_share: float = 0.0
    """Last share of the run over which the learning rate falls to zero."""
    weight_decay: float = 0.01
    """Decoupled weight decay."""
    max_gradient_norm: float = 1.0
    """Longer gradients are scaled down to this norm."""
    condition_dropout: float = 0.1
    """Share of samples that get the unconditional inputs of classifier-free guidance."""
    fewer_references: float = 0.25
    """Share of samples with one to three references in place of four, as the retrieval gate can leave."""
    noise_shift: float = 1.0
    """1 draws timesteps uniformly; larger values favour the noisy ones."""
    seed: int = 0
    """Fixes the order of the data, the noise and any new weights."""
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    """auto is bf16 on a GPU that has it, fp16 on an older GPU, and fp32 elsewhere."""
    micro_batch_size: int | None = None
    """Most samples that one process holds at once; gradients accumulate. Unset: as many as fit a CUDA card."""
    gradient_checkpointing: bool = False
    """Recompute the U-Net's activations in the backward pass, to save memory."""
    compile: bool | None = None
    """Use torch.compile, which takes minutes before the first step. Unset: on CUDA, in a run that earns them back."""
    workers: int | None = None
    """Loader processes for each training process. Unset: up to 8 beside a GPU, none on a CPU."""
    checkpoint_every: int = 500
    """Steps between checkpoints."""
    sample_every: int = 1000
    """Steps between sample grids."""
    launch: tuple[str, ...] = ()
    """Options of `accelerate launch`, as in [--multi_gpu, --num_processes=8]. Empty: train in process."""

    def __post_init__(self) -> None:
        self._within(1, math.inf, "steps", "batch_size", "micro_batch_size", "checkpoint_every", "sample_every")
        self._within(0, math.inf, "warmup_steps", "weight_decay", "workers", "seed")
        self._within(0, 1, "decay_share", "condition_dropout", "fewer_references")
        for name in ("learning_rate", "max_gradient_norm", "noise_shift"):
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.precision not in ("auto", "bf16", "fp16", "fp32"):
            raise ValueError(f"precision must be auto, bf16, fp16 or fp32, not {self.precision!r}")

    def cache_key(self) -> dict[str, Any]:
        """The settings that change the result by more than rounding."""
        return {name: value for name, value in asdict(self).items() if name not in _EXECUTION_ONLY}


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(LoopSettings):
    """Fine-tuning of the Resampler and the retrieval keys and values. Defaults are the paper's (A.6.2)."""

    steps: int | None = 11_000  # type: ignore[assignment]
    """Optimizer steps, of both modes together. With null, `passes` decides."""
    passes: float = 20.0
    """Where `steps` is null: how often each object is trained on or, without 3D mode, each photo."""
    validation_share: float = 0.0
    """Share of the objects and of the classes, at most 64 of each, that is set aside to pick the best step."""
    resampler_rate: float = 1.0
    """The Resampler's share of `learning_rate`. Lower it where it is pretrained and the keys and values are not."""
    text_weight: float = 0.5
    """λ in the training fusion λ·text + retrieval. At 0.5, training equals inference at α = 0.5."""
    use_2d_mode: bool = True
    """Train on held-out photos. Off is the paper's "no 2D mode" ablation."""
    use_3d_mode: bool = True
    """Train on rendered views. Off is the paper's "no 3D mode" ablation."""
    cache_encodings: bool = False
    """Encode every image once, to disk. Each object then has one fixed sample, which a long run learns by heart."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(0, 1.5, "text_weight")
        self._within(0.001, math.inf, "passes")
        self._within(0, 0.5, "validation_share")
        self._within(0, 1, "resampler_rate")
        if not (self.use_2d_mode or self.use_3d_mode):
            raise ValueError("use_2d_mode and use_3d_mode are both off; switch one on")

    def steps_for(self, objects: int, photos: int) -> int:
        if self.steps is not None:
            return self.steps
        batches = math.ceil(self.passes * (objects if self.use_3d_mode else photos) / self.batch_size)
        return batches * (2 if self.use_3d_mode and self.use_2d_mode and photos else 1)

    def cache_key(self) -> dict[str, Any]:
        """A setting that has no effect is left out."""
        unused = {"passes": self.steps is not None, "validation_share": not self.validation_share}
        unused |= {"cache_encodings": not self.cache_encodings, "resampler_rate": self.resampler_rate == 1}
        return {name: value for name, value in super().cache_key().items() if not unused.get(name)}


@dataclass(frozen=True, kw_only=True)
class ScratchSettings(LoopSettings):
    """A toy-sized base model, trained from nothing."""

    steps: int = 600
    """Optimizer steps, of both modes together."""
    batch_size: int = 16
    """Objects or photos per step, over all processes."""
    learning_rate: float = 2e-3
    """Peak learning rate."""
    warmup_steps: int = 30
    """Steps over which the learning rate rises from zero."""
    decay_share: float = 0.6
    """Last share of the run over which the learning rate falls to zero."""
    condition_dropout: float = 0.03
    """Share of samples that get the unconditional inputs of classifier-free guidance."""
    noise_shift: float = 2.0
    """1 draws timesteps uniformly; larger values favour the noisy ones."""
    photo_step_every: int = 10
    """One step in this many is a 2D step, if there are photos."""
    photo_weight: float = 0.2
    """Weight of the 2D steps' loss. A photo's background cannot be predicted, so its gradient is mostly noise."""
    views: int = 2
    """Neighbouring views of an object, out of its four, that a 3D step denoises."""
    reference_share: float = 0.0
    """Share of samples with references, to pretrain the image encoder and adapter. 0: text only."""
    disguise_share: float = 0.9
    """Share of those samples that are recoloured and lose their rare words, so that only references tell."""
    image_size: int = 64
    """Side of the views and references, in pixels."""
    patch_size: int = 8
    """Pixels along the side of one latent cell."""
    latent_channels: int = 48
    """Numbers kept of each cell."""
    widths: tuple[int, ...] = (96, 128)
    """Channels at each level of the U-Net, in multiples of 32."""
    encoder_width: int = 96
    """Channels of the text encoder, image encoder and Resampler, a multiple of 32."""
    encoder_layers: int = 2
    """Transformer layers of the image encoder."""
    sampling_steps: int = 10
    """The model's default number of DDIM steps."""
    guidance_scale: float = 1.0
    """The model's default guidance."""
    fov: float | None = None
    """Field of view in degrees that the model records for reconstruction. By default that of the renders."""
    distance: float | None = None
    """Camera distance that the model records for reconstruction. By default that of the renders."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(0, 1, "reference_share", "disguise_share", "photo_weight")
        self._within(1, math.inf, "image_size", "encoder_layers", "sampling_steps", "guidance_scale")
        self._within(2, math.inf, "photo_step_every", "patch_size")
        self._within(1, 4 * self.patch_size**2, "latent_channels")
        self._within(1, 4, "views")
        self._within(1, 179, "fov")
        self._within(0.1, math.inf, "distance")
        if not self.widths or any(w < 1 or w % HEAD_WIDTH for w in (*self.widths, self.encoder_width)):
            raise ValueError(f"widths and encoder_width must be positive multiples of {HEAD_WIDTH}")
        stride = self.patch_size * 2 ** (len(self.widths) - 1)
        if self.image_size % stride:
            raise ValueError(f"image_size must be a multiple of {stride}, not {self.image_size}")
