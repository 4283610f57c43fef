"""Where the orchestration lies: beside this package in a checkout, and inside it in a wheel."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]
_NESTED = (_PACKAGE / "pipelines").is_dir()
PROJECT_ROOT = _PACKAGE if _NESTED else _PACKAGE.parent
PIPELINES = "mvrag.pipelines" if _NESTED else "pipelines"


def launcher(module: str = "launch") -> ModuleType:
    """Loaded by name, since imports go from the orchestration to the library and never back."""
    return import_module(f"{PIPELINES}.{module}")
