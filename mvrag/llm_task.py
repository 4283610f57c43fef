"""The base of stages that store a language model's answer to each item."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from mvrag.llm import ChatModel
from mvrag.manifest import Facts
from mvrag.network import NetworkTask


@dataclass
class AskingTask(NetworkTask):
    model: ChatModel
    instructions: ClassVar[str]
    answer: ClassVar[type[BaseModel]]

    def settings_key(self) -> list[Any]:
        return [self.model.cache_key(), self.instructions]

    def compute(self, source: Facts, out: Path) -> Facts:
        return self.model.ask(self.instructions, source, self.answer).model_dump()
