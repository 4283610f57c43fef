"""Time and memory of a real `mvrag run` of every asset that has nothing to do, over many objects.

    python -m benchmarks.scale 9000 90000

The same command fills the store, with a stand-in for the work on objects: the first item of each such stage is
computed, and the others are links to it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.measure import BIN, measure

FILL = "from benchmarks.scale import fill; fill()"
STOOD_IN = ("renders", "aesthetic_scores", "retrieval_views", "multiview_shards")
SETTINGS = """
demo: {concepts: 6}
training: {steps: 2}
benchmark: {max_cases: 2, known_cases: 1}
evaluation: {reconstructed_cases: 1}
download: {check_disk: false}
compute: {workers: 1}
"""
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n"


def fill() -> None:
    from mvrag.cli import main
    from mvrag.store import cache

    compute, first = cache._compute, {}

    def stand_in(task: cache.Task, work: tuple[str, str, Any]) -> tuple[str, Any]:
        root, key, _ = work
        if task.stage not in STOOD_IN:
            return compute(task, work)
        if task.stage not in first:
            first[task.stage] = compute(task, work)
            return first[task.stage]
        original, record = first[task.stage]
        Path(root, key).parent.mkdir(exist_ok=True)
        Path(root, key).symlink_to(Path(root, original))
        return key, record

    cache._compute = stand_in
    # Links to one render are all copies of each other, which would leave nothing to train on.
    with patch("mvrag.benchmark.held_out.object_copies", return_value={}):
        main()


def write_objects(folder: Path, count: int) -> None:
    for index in range(count):
        if index % 1000 == 0:
            (group := folder / f"{index // 1000:03}").mkdir(parents=True)
        (group / f"thing {index}.obj").write_text(f"# {index}\n{TETRAHEDRON}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    print("| Objects | Seconds | CPU-s | Peak MB |\n|---|---|---|---|")
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as scratch:
            write_objects(Path(scratch, "objects"), count)
            Path(scratch, "mvrag.yaml").write_text(SETTINGS)
            run = ["run", "--profile", "demo", "--objects", "objects", "--workdir", "work"]
            subprocess.run([sys.executable, "-c", FILL, *run], cwd=scratch, stdout=subprocess.DEVNULL, check=True)
            used = measure([BIN / "mvrag", *run], cwd=scratch)
            status = json.loads(subprocess.check_output([BIN / "mvrag", "status", "--json"], cwd=scratch))
            assert status["retrieval_views"]["reused"] == count, status
            assert not any(counts["computed"] for counts in status.values()), status
        print(f"| {count:,} | {used.seconds:.1f} | {used.cpu_seconds:.1f} | {used.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
