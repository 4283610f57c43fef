"""The fast path: one U-Net step on fixed buffers, which CUDA records once and then replays."""

import logging
from collections.abc import Callable
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from mvrag_model.attention import Context
from mvrag_model.compiling import can_compile
from mvrag_model.errors import MVRAGError, first_line
from mvrag_model.unet import MultiViewUNet

logger = logging.getLogger(__name__)

Acceleration = Literal["auto", "graph", "compile", "off"]
Step = Callable[[Tensor, float], Tensor]

# Compiling takes about as long as it would have saved on this many prompts.
COMPILE_AFTER_PROMPTS = 400
# Each recorded graph holds on to its activations. Two cover full batches and a remainder.
KEPT_STEPS = 2
WARM_UP_RUNS = 2


def resolve(acceleration: Acceleration, device: torch.device, made: int) -> Acceleration:
    """What runs, after `made` prompts in calls of the same shape."""
    if acceleration not in get_args(Acceleration):
        raise MVRAGError(f"Unknown acceleration '{acceleration}': use {', '.join(get_args(Acceleration))}")
    # Autocast frees its copies of the weights on exit, and a graph would go on reading them.
    if torch.is_autocast_enabled(device.type):
        return "off"
    if acceleration == "auto":
        acceleration = "compile" if device.type == "cuda" and made >= COMPILE_AFTER_PROMPTS else "graph"
    return "graph" if acceleration == "compile" and not can_compile(device) else acceleration


def record(work: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """On CUDA, `work` as a graph. Each replay overwrites the tensor that the last one returned."""
    if device.type != "cuda":
        return work
    with torch.cuda.device(device):
        # Compilation, kernel selection and lazy allocations must be over before the recording starts.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_RUNS):
                work()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        try:
            # A failed recording would leave its stream as the current one, were that not set here as well.
            # Thread-local, so that a data loader that pins memory meanwhile does not spoil the recording.
            with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                output = work()
        except RuntimeError as error:
            logger.warning("Cannot record a CUDA graph (%s), so steps run more slowly.", first_line(error))
            return work

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay


def weight_addresses(model: nn.Module) -> tuple[Any, ...]:
    """Changes when weights move, change type or are replaced, but not when they are updated in place."""
    return tuple((weight.data_ptr(), weight.dtype, weight.stride()) for weight in model.parameters())


def _tensors(context: Context, cameras: Tensor) -> list[Tensor]:
    return [cameras, *context.text, *context.retrieved, *([] if context.padding is None else [context.padding])]


class StaticStep:
    """A U-Net step whose inputs stay at the same addresses from one prompt to the next."""

    def __init__(self, predict: Callable[..., Tensor], latents: Tensor, context: Context, cameras: Tensor) -> None:
        # The first prompt's context becomes the buffer for all later ones.
        cameras = cameras.clone()
        self.conditions = _tensors(context, cameras)
        self.latents = buffer = torch.zeros_like(latents)
        self.timestep = timestep = torch.zeros((), device=latents.device)
        self.run = record(lambda: predict(buffer, timestep, context, cameras), latents.device)

    def load(self, context: Context, cameras: Tensor) -> None:
        for buffer, value in zip(self.conditions, _tensors(context, cameras), strict=True):
            buffer.copy_(value)

    def __call__(self, latents: Tensor, timestep: float) -> Tensor:
        self.latents.copy_(latents)
        self.timestep.fill_(timestep)
        # A copy, because multistep schedulers keep earlier predictions.
        return self.run().to(torch.float32, copy=True)


class StepCache:
    """Keeps a pipeline's static steps for as long as they fit its U-Net."""

    def __init__(self) -> None:
        self.steps: dict[tuple[Any, ...], StaticStep] = {}
        self.weights: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # A copied pipeline has other weights, and graphs cannot be copied.
        return StepCache, ()

    def step(
        self,
        unet: MultiViewUNet,
        conditions: dict[str, Any],
        cameras: Tensor,
        latents: Tensor,
        acceleration: Acceleration,
    ) -> Step:
        """The U-Net as a function of latents like these and a timestep, valid until the next call."""
        device, dtype = latents.device, conditions["text"].dtype
        if acceleration == "off":
            return lambda noisy, timestep: unet(
                noisy.to(dtype), torch.tensor(timestep, device=device), cameras=cameras, **conditions
            ).float()

        if self.weights != (id(unet), unet.training, weight_addresses(unet)):
            self.steps.clear()
            if device.type == "cuda":
                unet.to(memory_format=torch.channels_last)
            self.weights = (id(unet), unet.training, weight_addresses(unet))

        context = unet.project(**conditions)
        shapes = [tensor.shape for tensor in (latents, *_tensors(context, cameras))]
        key = (acceleration, torch.is_inference_mode_enabled(), *shapes)
        if step := self.steps.pop(key, None):
            step.load(context, cameras)
        else:
            if len(self.steps) == KEPT_STEPS:
                del self.steps[next(iter(self.steps))]
            predict = torch.compile(unet.predict, dynamic=False) if acceleration == "compile" else unet.predict
            step = StaticStep(predict, latents.to(dtype), context, cameras)
        self.steps[key] = step
        return step
