"""Where the orchestration and the render worker lie: beside this package in a checkout, and inside it in a wheel."""

from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_NESTED = (_PACKAGE / "pipelines").is_dir()
PROJECT_ROOT = _PACKAGE if _NESTED else _PACKAGE.parent
PIPELINES = "mvrag.pipelines" if _NESTED else "pipelines"


VERSION = version("mvrag")
