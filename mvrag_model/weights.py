"""Strict loading: a missing, left-over or misshapen tensor is an error that gives its name in the file."""

import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from mvrag_model.errors import MVRAGError, first_line

NAMES_SHOWN = 3
MISSING, LEFT_OVER, MISSHAPEN = "lacks", "has the left-over", "has the misshapen"


class Weights:
    """The tensors of a file whose names start with `prefix`, addressed without it."""

    def __init__(self, tensors: Mapping[str, Tensor], origin: str | Path, prefix: str = "") -> None:
        self.tensors, self.origin, self.prefix = dict(tensors), origin, prefix

    @classmethod
    def read(cls, *files: Path, dtype: torch.dtype | None = None) -> "Weights":
        tensors: dict[str, Tensor] = {}
        for file in files:
            # Not mapped: the mapping would stay in memory beside any converted copy, and the file may be overwritten.
            with reading(file), safe_open(file, "pt", backend="pread") as stored:
                tensors |= {name: stored.get_tensor(name).to(dtype=dtype) for name in stored.offset_keys()}
        return cls(tensors, files[0])

    def take(self, prefix: str) -> "Weights":
        """Remove and return the tensors under `prefix`."""
        names = [name for name in self.tensors if name.startswith(prefix)]
        taken = {name.removeprefix(prefix): self.tensors.pop(name) for name in names}
        return Weights(taken, self.origin, self.prefix + prefix)

    def shape(self, name: str) -> torch.Size:
        self.require([name])
        return self.tensors[name].shape

    def count(self, prefix: str) -> int:
        """The length of the numbered list of layers under `prefix`."""
        indices = (name.removeprefix(prefix).split(".")[0] for name in self.tensors if name.startswith(prefix))
        return 1 + max((int(index) for index in indices if index.isdigit()), default=0)

    def require(self, names: Collection[str]) -> None:
        refuse(self.origin, MISSING, [self.prefix + name for name in names if name not in self.tensors])

    def refuse_others(self, names: Collection[str] = ()) -> None:
        refuse(self.origin, LEFT_OVER, [self.prefix + name for name in self.tensors if name not in names])

    def matching(
        self, expected: Mapping[str, Tensor], stored_as: Callable[[str], list[str]] = lambda name: [name]
    ) -> Iterator[tuple[str, Tensor]]:
        """Gives up the value of each expected tensor. One that is stored in several parts is joined row-wise."""
        sources = {name: stored_as(name) for name in expected}
        stored_names = {part for parts in sources.values() for part in parts}
        self.require(stored_names)
        self.refuse_others(stored_names)
        for name, target in expected.items():
            shape = [len(target) // len(sources[name]), *target.shape[1:]] if target.ndim else []
            for part in sources[name]:
                # LDM's autoencoder stores its linear layers as 1 × 1 convolutions.
                if list(self.shape(part)) not in (shape, [*shape, 1, 1]):
                    found = f"{self.prefix}{part} ({list(self.shape(part))}, expected {shape})"
                    refuse(self.origin, MISSHAPEN, [found])
            parts = [self.tensors.pop(part).reshape(shape) for part in sources[name]]
            yield name, torch.cat(parts) if len(parts) > 1 else parts[0]

    def fill[Network: nn.Module](
        self, model: Network, dtype: torch.dtype, stored_as: Callable[[str], list[str]] = lambda name: [name]
    ) -> Network:
        """Hand these weights to a model that was built without any, one at a time so that none is held twice."""
        # Copies, because those of a .pt file are views of it.
        state = {name: value.to(dtype, copy=True) for name, value in self.matching(model.state_dict(), stored_as)}
        model.load_state_dict(state, assign=True)
        return model.eval()

    @torch.no_grad()
    def overwrite(self, parameters: Mapping[str, Tensor]) -> None:
        """Copy into the parameters in place, once every tensor is known to fit."""
        for name, value in list(self.matching(parameters)):
            parameters[name].copy_(value)


def refuse(origin: str | Path, problem: str, names: Collection[str]) -> None:
    if names:
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        raise MVRAGError(
            f"{origin} {problem} tensor {', '.join(sorted(names)[:NAMES_SHOWN])}{more}: "
            "check that its files are complete and belong to one model"
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a damaged or absent model file in one line."""
    try:
        yield
    except pickle.UnpicklingError as error:
        raise MVRAGError(
            f"{path} is not a file of plain weights from PyTorch 1.6 or later, so it is not loaded: use another"
        ) from error
    except (OSError, ValueError, EOFError, RuntimeError, SafetensorError) as error:
        raise MVRAGError(f"Cannot read {path} ({first_line(error)}): copy or download the model again") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the libraries' progress bars, and their tables of the problems that we raise."""
    with ExitStack() as restore:
        for library in (diffusers.utils.logging, transformers.utils.logging):
            restore.callback(library.set_verbosity, library.get_verbosity())
            library.set_verbosity_error()
        previous = transformers.utils.logging.set_tqdm_hook(
            lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
        )
        restore.callback(transformers.utils.logging.set_tqdm_hook, previous)
        yield


def load_pretrained(model_class: Any, folder: Path, dtype: torch.dtype) -> Any:
    """`from_pretrained` of diffusers or transformers, which on their own only warn of a wrong tensor."""
    with reading(folder), _quiet():
        safely = {"use_safetensors": True, "trust_remote_code": False}
        model, report = model_class.from_pretrained(
            folder, dtype=dtype, ignore_mismatched_sizes=True, output_loading_info=True, **safely
        )
    refuse(folder, MISSING, report["missing_keys"])
    refuse(folder, LEFT_OVER, report["unexpected_keys"])
    refuse(folder, MISSHAPEN, [name for name, *_ in report["mismatched_keys"]])
    return model
