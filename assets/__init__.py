"""The Dagster assets. Their lineage is written here, and their work in `mvrag`.

Each imports its work when it runs, since the UI, the daemon and every run load these definitions first.
"""

from . import checks, evaluation, images, model, objects, products
from .abandoned import fail_abandoned_runs
from .project import ProjectResource

__all__ = ["ASSET_MODULES", "ProjectResource", "checks", "fail_abandoned_runs"]

ASSET_MODULES = [objects, images, model, evaluation, products]
