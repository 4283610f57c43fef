"""The state of an unfinished run, in one file: what trains, its optimizers, and a record of the run."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from mvrag_model.errors import MVRAGError
from mvrag_model.files import replacing
from mvrag_model.weights import Weights


@dataclass(frozen=True)
class RunState:
    path: Path
    parameters: dict[str, torch.nn.Parameter]
    optimizers: Sequence[torch.optim.Optimizer]
    scaler: torch.amp.GradScaler
    record: dict[str, Any]

    def save(self, losses: list[float], validation: Sequence[tuple[int, float]] = ()) -> None:
        tensors = {f"weights.{name}": value.detach() for name, value in self.parameters.items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}.{index}.{name}": value for name, value in state.items()}
        facts = {"record": self.record, "losses": losses, "validation": validation, "scaler": self.scaler.state_dict()}
        with replacing(self.path) as draft:
            metadata = {name: json.dumps(value) for name, value in facts.items()}
            save_file({name: value.contiguous() for name, value in tensors.items()}, draft, metadata)

    def restore(self) -> tuple[list[float], list[tuple[int, float]]]:
        """The loss of each step so far, and each (step, validation loss)."""
        if not self.path.exists():
            return [], []
        try:
            with safe_open(self.path, "pt") as file:
                facts = {name: json.loads(value) for name, value in file.metadata().items()}
        except SafetensorError as error:
            raise MVRAGError(f"{self.path} is damaged ({error}): delete it to train from the start") from error
        stored = Weights.read(self.path)
        stored.take("weights.").overwrite(self.parameters)
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
            for key, value in stored.take(f"optimizer{number}.").tensors.items():
                index, name = key.split(".")
                state[int(index)][name] = value.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        if facts["scaler"]:
            self.scaler.load_state_dict(facts["scaler"])
        return facts["losses"], [(step, loss) for step, loss in facts.get("validation", [])]
