"""The base of every group of settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, with unknown keys refused. The docstring under a field is its help text in every interface."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, validate_default=True
    )

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)
