"""Text and reference photos to four views, with the prior-guided attention of paper section 3.5."""

import inspect
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from diffusers import DPMSolverMultistepScheduler
from diffusers.utils import BaseOutput
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from mvrag_model import tuning
from mvrag_model.arguments import PromptArguments, check_range, split_by_prompt
from mvrag_model.cameras import VIEW_COUNT, orthogonal_cameras
from mvrag_model.components import Components, asset_prompt
from mvrag_model.cpu import return_freed_memory, tune_for_cpu
from mvrag_model.devices import best_device, precision_name, upload
from mvrag_model.embedder import ImageEmbedder, prior_confidence
from mvrag_model.errors import MVRAGError
from mvrag_model.loading import load_components
from mvrag_model.pixels import as_uint8
from mvrag_model.sources import DEFAULT_HUB, DEFAULT_MODEL, HubOptions, at_revision
from mvrag_model.steps import Acceleration, StepCache, resolve

logger = logging.getLogger(__name__)

StepCallback = Callable[["MVRAGPipeline", int, Tensor, dict[str, Tensor]], dict[str, Tensor] | None]
OUTPUT_TYPES = ("np", "pil", "pt", "latent")
# Token sequences are padded to a multiple of this many references, so that prompts share one CUDA graph.
REFERENCE_SLOTS = 4
FAST_STEPS, FAST_PROBE_STEPS = 20, 5


@dataclass
class MVRAGOutput(BaseOutput):
    """For a list of prompts, each field gains a leading axis."""

    images: Any
    """The views: [4, H, W, 3] in 0..1 for "np", [4, 3, H, W] for "pt", four images for "pil"."""
    alpha: Any
    """The weight of the text: 1 without references."""
    cameras: np.ndarray
    """[4, 4, 4] camera-to-world poses at unit distance."""


@dataclass(frozen=True)
class Sampling:
    """What the probe and the main pass have in common."""

    noise: Tensor
    text: Tensor
    """With guidance, the rows of the negative prompts come first."""
    cameras: Tensor
    guidance: float
    scheduler_options: dict[str, Any]
    acceleration: Acceleration
    step_done: Callable[[], None]

    @property
    def passes(self) -> int:
        return 2 if self.guidance > 1 else 1


class MVRAGPipeline(Components):
    acceleration: Acceleration = "auto"
    """"graph" replays a CUDA graph, "compile" compiles it first, "auto" compiles once that would pay."""

    rough_probe = False
    """Whether the probe may use bfloat16 on a CPU that has it, which moves α by up to 0.005."""

    scheduler: Any
    _hub = DEFAULT_HUB
    _probe: tuple[str, ImageEmbedder] | None = None

    @classmethod
    def from_pretrained(
        cls,
        source: str | Path = DEFAULT_MODEL,
        *,
        adapter: str | Path | None = None,
        image_encoder: str | Path | None = None,
        device: str | torch.device = "cpu",
        dtype: torch.dtype | None = None,
        torch_dtype: torch.dtype | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        **overrides: Any,
    ) -> Self:
        """Load a pipeline, an adapter checkpoint or an original .pt file, by path or hub id, or "starter".

        Args:
            adapter: another model, whose Resampler, retrieval keys and values and image encoder to take.
            image_encoder: an OpenCLIP model to use in place of the model's own.
            device: "auto" picks the best one.
            dtype: by default float32 on the CPU and float16 elsewhere. `torch_dtype` means the same.
            revision: a branch, tag or commit of `source` alone, as `owner/name@revision` is.
            token, cache_dir, local_files_only: as in diffusers, for every model that this one needs.
            overrides: settings or components of the constructor.
        """
        known = inspect.signature(cls).parameters
        if unknown := sorted(overrides.keys() - known.keys()):
            raise MVRAGError(
                f"Unknown option {', '.join(unknown)}: choose from adapter, device, dtype, {', '.join(known)}"
            )
        device, suitable_dtype = best_device(device)
        hub, pinned = HubOptions(token, cache_dir, local_files_only), at_revision(source, revision)
        parts = load_components(pinned, dtype or torch_dtype or suitable_dtype, hub, adapter, image_encoder)
        pipeline = cls(**{name: part for name, part in parts.items() if name in known} | overrides)
        pipeline._hub, pipeline._pinned = hub, {source: pinned}
        borrowed = {"base_adapter": adapter, "image_encoder": image_encoder}
        pipeline.borrowed_from = {key: name for key, name in borrowed.items() if name is not None}
        if device.type == "cpu":
            for part in pipeline.components.values():
                if isinstance(part, torch.nn.Module):
                    tune_for_cpu(part)
        # diffusers warns of float16 on a CPU, which a tuned model computes in float32.
        return pipeline.to(device, silence_dtype_warnings=tuning.active)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        # Graphs and the probe would keep their memory on the device that the model leaves.
        self.release_graphs()
        super().to(*args, **kwargs)
        if self._probe:
            self._beside_unet(self._probe[1])
        return self

    def _beside_unet(self, embedder: ImageEmbedder) -> ImageEmbedder:
        embedder.to(self.device, self.precision)
        return embedder if self.precision == self.unet.dtype else tune_for_cpu(embedder)

    @cached_property
    def _steps(self) -> StepCache:
        return StepCache()

    @cached_property
    def _made(self) -> Counter[torch.Size]:
        """The prompts so far, by the shape of their call's noise."""
        return Counter()

    @property
    def precision(self) -> torch.dtype:
        """That of the U-Net's weights. On a CPU, float16 weights may be computed with in float32."""
        return self.unet.cross_attentions[0].to_q.weight.dtype

    def release_graphs(self) -> None:
        """Give up the memory of the recorded steps."""
        self._steps.steps.clear()

    @property
    def probe(self) -> ImageEmbedder:
        """The DINOv2 model that measures α. It loads on first use, so a fixed α needs no download."""
        if self._probe is None or self._probe[0] != self.config.probe_model:
            embedder = ImageEmbedder.from_pretrained(self.config.probe_model, self._hub)
            self._probe = self.config.probe_model, self._beside_unet(embedder)
        return self._probe[1]

    def use_fast_preset(self) -> None:
        """Trade accuracy for speed: DPM-Solver++ with at most 5 probe steps and 20 steps."""
        self.scheduler = DPMSolverMultistepScheduler.from_config(self.scheduler.config)
        self.register_to_config(
            num_inference_steps=min(FAST_STEPS, self.config.num_inference_steps),
            num_probe_steps=min(FAST_PROBE_STEPS, self.config.num_probe_steps),
        )

    @torch.no_grad()
    def __call__(
        self,
        prompt: str | Sequence[str],
        images: Any = None,
        *,
        height: int | None = None,
        width: int | None = None,
        elevation: float | Sequence[float] = 15.0,
        azimuth_start: float | Sequence[float] = 0.0,
        num_inference_steps: int | None = None,
        num_probe_steps: int | None = None,
        guidance_scale: float | None = None,
        negative_prompt: str | Sequence[str] | None = None,
        alpha: float | Sequence[float | None] | None = None,
        eta: float = 0.0,
        latents: Tensor | None = None,
        generator: torch.Generator | Sequence[torch.Generator] | None = None,
        output_type: Literal["np", "pil", "pt", "latent"] = "np",
        callback_on_step_end: StepCallback | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> MVRAGOutput:
        """Generate four orthogonal views for each prompt. Sizes, steps and guidance default to the model's.

        Args:
            images: the prompt's references, or a list of them for each prompt. Without any, the base model
                generates from the text alone.
            alpha: the weight of the text, in 0..1. By default a short text-only pass measures it.
            latents: the start noise, [4 × prompts, channels, height / 8, width / 8].
            generator: with one for each prompt, a result does not depend on the rest of its batch.
            callback_on_step_end: called as in diffusers after each step of the main pass.
            progress: called with the steps done and the steps of both passes together.
        """
        prompts = split_by_prompt(
            prompt,
            images,
            negative_prompt=negative_prompt or "",
            alpha=alpha,
            elevation=elevation,
            azimuth_start=azimuth_start,
            generator=generator,
        )
        steps = self._step_count("num_inference_steps", num_inference_steps)
        probe_steps = self._step_count("num_probe_steps", num_probe_steps)
        guidance = self.config.guidance_scale if guidance_scale is None else guidance_scale
        check_range("guidance_scale", guidance, 0, 100)
        if output_type not in OUTPUT_TYPES:
            raise MVRAGError(f"Unknown output_type '{output_type}': use {', '.join(OUTPUT_TYPES)}")
        if any(each.references for each in prompts):
            self.require_adapter()

        device = self.device
        cameras = np.stack([orthogonal_cameras(each.elevation, each.azimuth_start) for each in prompts])
        generators = [each.generator for each in prompts]
        noise = self._noise(latents, generators, height, width)
        probes = any(each.references and each.alpha is None for each in prompts)
        total, counter = steps + (probe_steps if probes else 0), itertools.count(1)

        def step_done() -> None:
            bar.update()
            if progress:
                progress(next(counter), total)

        sampling = Sampling(
            noise=noise,
            text=self._encode_prompts(prompts, guided=guidance > 1),
            cameras=upload(torch.from_numpy(cameras), device),
            guidance=guidance,
            scheduler_options=self._scheduler_options(generators, eta),
            acceleration=resolve(self.acceleration, device, self._made[noise.shape]),
            step_done=step_done,
        )
        self._made[noise.shape] += len(prompts)
        references = [[as_uint8(image, device) for image in each.references] for each in prompts]
        # From here until the result is read, the host only queues work and never waits for the GPU.
        with self.progress_bar(total=total) as bar:
            alphas = self._alphas(prompts, references, sampling, probe_steps)
            result = self._denoise(sampling, steps, references, alphas, callback_on_step_end)

        views = self._format(result, sampling, output_type)
        # NumPy prints the shortest decimal of a float32, so a given 0.4 comes back as 0.4.
        reported = [float(str(alpha)) for alpha in alphas.cpu().numpy()]
        fields: tuple[Any, ...] = views, reported, cameras
        if isinstance(prompt, str):
            fields = tuple(field[0] for field in fields)
        return MVRAGOutput(*fields)

    def _step_count(self, name: str, steps: int | None) -> int:
        steps = self.config[name] if steps is None else steps
        check_range(name, steps, 1, self.scheduler.config.num_train_timesteps - 1, Integral)
        return steps

    def _noise(self, given: Tensor | None, generators: list[Any], height: int | None, width: int | None) -> Tensor:
        factor, channels = self.vae_scale_factor, self.unet.config.in_channels
        usual = [self.image_size] * 2 if given is None else [side * factor for side in given.shape[-2:]]
        sides = [usual[0] if height is None else height, usual[1] if width is None else width]
        if any(not isinstance(side, Integral) or side <= 0 or side % factor for side in sides):
            raise MVRAGError(f"height and width must be positive multiples of {factor}, not {sides}")
        shape = (VIEW_COUNT, channels, sides[0] // factor, sides[1] // factor)
        if given is None:
            # Always float32, so that a seed gives the same start in every precision.
            given = torch.cat([randn_tensor(shape, each, self.device, torch.float32) for each in generators])
        expected = [len(generators) * VIEW_COUNT, *shape[1:]]
        if [given.shape[:-3].numel(), *given.shape[-3:]] != expected:
            raise MVRAGError(f"latents must have the shape {expected}, not {list(given.shape)}")
        return given.reshape(expected).to(self.device, torch.float32)

    def _encode_prompts(self, prompts: list[PromptArguments], guided: bool) -> Tensor:
        texts = [asset_prompt(each.prompt) for each in prompts]
        limit = self.tokenizer.model_max_length
        for each, ids in zip(prompts, self.tokenizer(texts, verbose=False).input_ids, strict=True):
            if len(ids) > limit:
                logger.warning("The model reads only the first %d tokens of %r", limit, each.prompt)
        negatives = [each.negative_prompt for each in prompts] if guided else []
        return self.encode_text(negatives + texts)

    def _scheduler_options(self, generators: list[Any], eta: float) -> dict[str, Any]:
        for_each_view = [each for each in generators for _ in range(VIEW_COUNT)]
        options = {"eta": eta, "generator": None if None in generators else for_each_view}
        accepted = inspect.signature(self.scheduler.step).parameters
        return {name: value for name, value in options.items() if name in accepted}

    def _alphas(
        self, prompts: list[PromptArguments], references: list[list[Tensor]], sampling: Sampling, probe_steps: int
    ) -> Tensor:
        """[prompts]. An α that is not given is how well the base model's attempt matches the references."""
        given = [each.alpha if each.references else 1.0 for each in prompts]
        alphas = torch.tensor([1.0 if alpha is None else alpha for alpha in given], dtype=torch.float32)
        alphas = upload(alphas, sampling.noise.device)
        unknown = [row for row, alpha in enumerate(given) if alpha is None]
        if unknown:
            probe = self.probe
            states = {each.generator: each.generator.get_state() for each in prompts if each.generator}
            attempts = self._denoise(sampling, probe_steps, [[] for _ in prompts], torch.ones_like(alphas))
            # A stochastic sampler must draw the same noise whether α is measured or given.
            for generator, state in states.items():
                generator.set_state(state)
            views = self._decode(attempts, sampling)
            groups = [[*views[row], *references[row]] for row in unknown]
            embeddings = probe([image for group in groups for image in group], rough=self.rough_probe)
            for row, group in zip(unknown, embeddings.split([len(group) for group in groups]), strict=True):
                alphas[row] = prior_confidence(group[:VIEW_COUNT], group[VIEW_COUNT:])
        return alphas

    def _reference_tokens(self, references: list[list[Tensor]], sampling: Sampling) -> dict[str, Tensor]:
        """The U-Net's `tokens` and `token_mask`, with the same rows as the text."""
        if self.resampler is None:
            return {}
        counts, queries = [len(group) for group in references], self.resampler.config.queries
        slots = REFERENCE_SLOTS * max(1, -(-max(counts) // REFERENCE_SLOTS))
        tokens = sampling.text.new_zeros(len(sampling.text), slots * queries, sampling.text.shape[-1])
        mask = tokens.new_zeros(tokens.shape[:2], dtype=torch.bool)
        if any(counts):
            return_freed_memory(tokens.device)
            pixels = self.preprocess_references([image for group in references for image in group])
            # The encoder keeps every layer's output, which for several photos is the memory peak of a CPU.
            parts = pixels.split(1) if pixels.is_cpu else [pixels]
            features = torch.cat([self.unconditional_features(), *map(self.patch_features, parts)])
            return_freed_memory(tokens.device)
            blank, *groups = self.resampler(features).split([1, *counts])
            # One blank stands for any number of them, since attention averages over identical tokens.
            blanks = [blank[:count] for count in counts] if sampling.passes == 2 else []
            for row, group in enumerate(blanks + groups):
                tokens[row, : len(group) * queries] = group.flatten(0, 1)
                mask[row, : len(group) * queries].fill_(True)
        return {"tokens": tokens, "token_mask": mask}

    def _denoise(
        self,
        sampling: Sampling,
        steps: int,
        references: list[list[Tensor]],
        alphas: Tensor,
        callback: StepCallback | None = None,
    ) -> Tensor:
        """The one denoising loop, for the probe and the main pass. Latents stay in float32."""
        passes, scheduler = sampling.passes, self.scheduler
        conditions = {
            "text": sampling.text,
            "text_weight": alphas.repeat(passes),
            "retrieval_weight": self.config.fusion_total - alphas.repeat(passes),
            **self._reference_tokens(references, sampling),
        }
        cameras, like = torch.cat([sampling.cameras] * passes), torch.cat([sampling.noise] * passes)
        predict = self._steps.step(self.unet, conditions, cameras, like, sampling.acceleration)
        return_freed_memory(like.device)
        # Timesteps stay on the CPU: a scheduler that indexed with GPU tensors would wait at every step.
        scheduler.set_timesteps(steps)
        latents = sampling.noise * scheduler.init_noise_sigma
        for index, timestep in enumerate(scheduler.timesteps):
            scaled = scheduler.scale_model_input(latents, timestep)
            prediction = predict(torch.cat([scaled] * passes), float(timestep))
            if passes == 2:
                unconditional, conditional = prediction.chunk(2)
                prediction = torch.lerp(unconditional, conditional, sampling.guidance)
            latents = scheduler.step(prediction, timestep, latents, **sampling.scheduler_options).prev_sample
            if callback:
                latents = (callback(self, index, timestep, {"latents": latents}) or {}).get("latents", latents)
            sampling.step_done()
        return latents

    def _decode(self, latents: Tensor, sampling: Sampling) -> Tensor:
        return_freed_memory(latents.device)
        views = self.decode_latents(latents, compiled=sampling.acceleration == "compile")
        return views.unflatten(0, (-1, VIEW_COUNT))

    def _format(self, latents: Tensor, sampling: Sampling, output_type: str) -> Any:
        if output_type == "latent":
            return latents.unflatten(0, (-1, VIEW_COUNT))
        views = self._decode(latents, sampling)
        if not views.isfinite().all():
            remedy = "use --precision float32, set MVRAG_PRECISION=float32, or load it with dtype=torch.float32"
            raise MVRAGError(f"The model overflowed in {precision_name(self.precision)}: {remedy}")
        if output_type == "pt":
            return views
        arrays = views.permute(0, 1, 3, 4, 2).contiguous().cpu().numpy()
        return arrays if output_type == "np" else [self.numpy_to_pil(group) for group in arrays]
