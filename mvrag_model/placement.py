"""The device and precision that a user chose. They lie in the environment, so that they reach every process."""

import os
from contextlib import AbstractContextManager
from unittest.mock import patch

from mvrag_model.errors import MVRAGError

DEVICE, PRECISION = "MVRAG_DEVICE", "MVRAG_PRECISION"
PRECISIONS = "float32", "bfloat16", "float16"


def chosen_device() -> str:
    return os.environ.get(DEVICE) or "auto"


def chosen_precision() -> str | None:
    return _checked(os.environ.get(PRECISION) or None)


def _checked(precision: str | None) -> str | None:
    if precision not in (None, "auto", *PRECISIONS):
        raise MVRAGError(f"Unknown precision '{precision}': use auto, {', '.join(PRECISIONS)}")
    return None if precision == "auto" else precision


def placed(device: str | None, precision: str | None) -> AbstractContextManager[object]:
    """For every model that loads inside. None leaves the choice as it is."""
    _checked(precision)
    return patch.dict(
        os.environ, {name: value for name, value in {DEVICE: device, PRECISION: precision}.items() if value}
    )
