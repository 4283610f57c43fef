"""Ticks of the real sensor over a folder, until it requests a run.

python -m benchmarks.sensor DIR
"""

import argparse
import json
import os
import tempfile
import time
from itertools import count
from pathlib import Path

import dagster as dg

from pipelines.automation import new_files
from pipelines.definitions import defs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with tempfile.NamedTemporaryFile("w") as settings, dg.DagsterInstance.ephemeral() as instance:
        json.dump({"classes": {"folder": str(parser.parse_args().folder.resolve(strict=True))}}, settings)
        settings.flush()
        os.environ["MVRAG_CONFIG"] = settings.name
        context = dg.build_sensor_context(instance, definitions=defs)
        print("| Tick | Seconds | CPU-s | Result |\n|---|---|---|---|")
        for tick in count(1):
            started, cpu = time.perf_counter(), time.process_time()
            result = new_files.evaluate_tick(context)
            times = f"{time.perf_counter() - started:.1f} | {time.process_time() - cpu:.1f}"
            print(f"| {tick} | {times} | {result.skip_message or 'A run is requested.'} |", flush=True)
            if result.run_requests:
                return


if __name__ == "__main__":
    main()
