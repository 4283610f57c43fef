"""One optimizer step, on any number of devices."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from torch.nn.attention import SDPBackend, sdpa_kernel

from mvrag_model.compiling import can_compile
from mvrag_model.devices import announce, best_device, precision_name
from mvrag_model.errors import MVRAGError
from mvrag_model.placement import chosen_precision
from mvrag_model.training.batches import Batch
from mvrag_model.training.objective import Objective
from mvrag_model.training.settings import LoopSettings

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "no": torch.float32}
# From here on, compiling saves more time than it takes.
COMPILE_FROM_STEPS = 5000


def training_device() -> torch.device:
    """In a launched run only its type counts, since accelerate gives each process a card of its own."""
    device, _ = best_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def make_accelerator(settings: LoopSettings, folder: Path | None, has_idle_parameters: bool) -> Accelerator:
    precision: str = settings.precision
    device = training_device()
    if precision == "auto" and (chosen := chosen_precision()):
        precision = next(name for name, dtype in DTYPES.items() if precision_name(dtype) == chosen)
    if precision == "auto" and device.type == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    if precision == "fp16" and device.type == "cpu":
        raise MVRAGError("precision fp16 needs a GPU: use auto, bf16 or fp32")
    # accelerate keeps its settings in a singleton, and one process may train a base and then an adapter.
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=precision if precision in DTYPES else "no",
        log_with="tensorboard" if folder else None,
        project_dir=folder,
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=has_idle_parameters)],
    )


def learning_rate(settings: LoopSettings, step: int) -> float:
    rising = (step + 1) / (settings.warmup_steps + 1)
    falling = (settings.steps - step) / max(1.0, settings.decay_share * settings.steps)
    return settings.learning_rate * min(1.0, rising, falling)


class Trainer:
    def __init__(self, objective: Objective, accelerator: Accelerator) -> None:
        self.objective, self.accelerator, self.settings = objective, accelerator, objective.settings
        pipe, dtype = objective.pipe, DTYPES[accelerator.mixed_precision]
        if accelerator.device.type == "cuda":
            # Autocast would otherwise convert every frozen weight again at each step.
            for parameter in objective.parameters():
                if not parameter.requires_grad:
                    parameter.data = parameter.data.to(dtype)
        pipe.to(accelerator.device)
        announce("Training", accelerator.device, dtype)
        if not objective.has_idle_parameters and accelerator.device.type == "cuda":
            for module in filter(None, (pipe.unet, pipe.vae)):
                module.to(memory_format=torch.channels_last)
        if self.settings.gradient_checkpointing:
            pipe.unet.enable_gradient_checkpointing()
        pays = accelerator.device.type == "cuda" and self.settings.steps >= COMPILE_FROM_STEPS
        if (pays if self.settings.compile is None else self.settings.compile) and can_compile(accelerator.device):
            # The number of references varies from step to step. The U-Net sees one shape in each mode.
            pipe.unet.compile(dynamic=False)
            for module in filter(None, (pipe.image_encoder, pipe.resampler, pipe.vae and pipe.vae.encoder)):
                module.compile()
        self.parameters = list(objective.trained().values())
        self.optimizers = objective.optimizers(torch.bfloat16 if dtype == torch.bfloat16 else torch.float32)
        self.scaler = accelerator.scaler or torch.amp.GradScaler(enabled=False)
        self.model = accelerator.prepare(objective)
        # accelerate's autocast wrapper refers back to the model, which would then outlive the run on the GPU.
        for name in ("forward", "_original_forward"):
            vars(objective).pop(name, None)

    def step(self, step: int, batches: Sequence[Batch]) -> float:
        """Train on this process's micro-batches, and return the mean loss over all processes."""
        accelerator, settings = self.accelerator, self.settings
        # Gradients are averaged over the processes, whose shares of the batch may differ.
        weight = accelerator.num_processes / settings.batch_size
        total = torch.zeros((), device=accelerator.device)
        for batch in batches:
            with ExitStack() as stack:
                if batch is not batches[-1]:
                    stack.enter_context(accelerator.no_sync(self.model))
                if accelerator.device.type == "cpu":
                    # The CPU's fused attention has a backward pass several times slower than plain products.
                    stack.enter_context(sdpa_kernel(SDPBackend.MATH))
                with accelerator.autocast():
                    loss = self.model(batch).sum() * weight
                accelerator.backward(loss)
            total += loss.detach()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, settings.max_gradient_norm)
        mean = accelerator.reduce(total, "mean").item()
        # In fp16, overflowing gradients are how the scaler finds its scale, and it skips those steps.
        if not math.isfinite(mean) or not (self.scaler.is_enabled() or norm.isfinite()):
            raise MVRAGError(
                f"The loss or its gradient is not finite at step {step + 1}. "
                "The last good checkpoint is kept: lower learning_rate, or set precision to bf16 or fp32"
            )
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(settings, step) * group.get("share", 1)
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        return mean
