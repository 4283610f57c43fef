"""The code location."""

import dagster as dg

from . import assets
from .automation import new_files, weekly_retraining
from .jobs import JOBS

defs = dg.Definitions(
    assets=dg.load_assets_from_modules(assets.ASSET_MODULES),
    asset_checks=assets.checks.CHECKS,
    jobs=JOBS,
    schedules=[weekly_retraining],
    sensors=[new_files],
    resources={"project": assets.ProjectResource.configure_at_launch()},
    # Each asset spreads its own items over the cores, and one process loads torch once.
    executor=dg.in_process_executor,
)
