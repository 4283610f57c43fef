"""Wall time of each feature through Dagster, the command line and Python, on a small and a ten times larger input.

    python -m benchmarks.interfaces [--scales 1 10] [--interfaces dagster cli python]

Dagster and the command line start a process for each feature. Python is one process, which imports once.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import mvrag
from benchmarks.measure import BIN, measure
from mvrag.common.layout import PIPELINES
from mvrag.runs.launching import dagster_home
from mvrag.store import Workspace

OBJECTS, STEPS, CASES = 4, 5, 1
FEATURES = {
    "Render": ["objects", "renders"],
    "Index": ["corpus", "bm25_index"],
    "Curate": [
        *("aesthetic_subset", "retrieval_views", "image_classes", "class_subset"),
        *("benchmark", "multiview_shards", "class_shards"),
    ],
    "Train": ["base_model", "training_run", "ablation_runs"],
    "Generate": ["generations"],
    "Reconstruct": ["reconstructions"],
    "Score and report": ["eval_scores", "retrieval_scores", "eval_report", "promoted_model"],
}
FEATURES["Nothing to do"] = [asset for assets in FEATURES.values() for asset in assets]
LOADING = {
    "Loading the definitions": f"import {PIPELINES}.definitions as d; d.defs.resolve_all_job_defs()",
    "Importing Dagster alone": "import dagster",
}


def write_inputs(folder: Path, scale: int) -> Path:
    """A world that nothing was tuned on, as plain folders of files."""
    world = {"world": "interfaces", "concepts": OBJECTS * scale, "photos_per_concept": 6}
    made = mvrag.run("objects", "corpus", workdir=folder / "world", settings={"demo": world})
    for asset, suffix in (("objects", ".glb"), ("corpus", "")):
        for item in made.read_manifest(asset).items:
            (target := folder / asset / f"{item.id}{suffix}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(made.root / item.facts["file"], target)
    (folder / "mvrag.yaml").write_text(
        "profile: demo\nobjects: {folder: objects}\ncorpus: {folders: corpus}\n"
        f"training: {{steps: {STEPS * scale}}}\nevaluation: {{reconstructed_cases: {scale}}}\n"
        f"benchmark: {{max_cases: {CASES * scale}, known_cases: 0, held_out_share: 0.6}}\n"
    )
    return folder / "mvrag.yaml"


def stage_seconds(interface: str, config: Path, workdir: Path) -> Iterator[float]:
    if interface == "python":
        code = "import sys; from benchmarks.interfaces import in_python; in_python(*sys.argv[1:])"
        measure([sys.executable, "-c", code, config, workdir])
        yield from map(float, (workdir / "seconds").read_text().split())
        return
    settings = {"MVRAG_CONFIG": str(config), "MVRAG_WORKDIR": str(workdir)}
    settings["DAGSTER_HOME"] = str(dagster_home(Workspace.create(workdir)))
    for assets in FEATURES.values():
        select = ["asset", "materialize", "-m", f"{PIPELINES}.definitions", "--select", ",".join(assets)]
        command = [BIN / "dagster", *select] if interface == "dagster" else [BIN / "mvrag", "run", *assets]
        yield measure(command, env=os.environ | settings).seconds


def in_python(config: str, workdir: str) -> None:
    seconds = []
    for assets in FEATURES.values():
        started = time.perf_counter()
        mvrag.run(*assets, workdir=workdir, config=config)
        seconds.append(time.perf_counter() - started)
    Path(workdir, "seconds").write_text(" ".join(map(str, seconds)))


def single_commands(folder: Path, workdir: Path, scale: int) -> dict[str, float]:
    """The commands that need no pipeline run."""
    prompts = sorted(path.stem for path in (folder / "objects").iterdir())[:scale]
    photos, out = ["--photos", folder / "corpus"], folder / "out"
    commands: dict[str, list[str | Path]] = {
        "--help": ["--help"],
        "status": ["status", "--workdir", workdir],
        "render": ["render", folder / "objects", "--size", "64", "--out", out],
        "search, first": ["search", prompts[0], *photos],
        "search, again": ["search", prompts[0], *photos],
        "generate": ["generate", *prompts, "--workdir", workdir, "--out", out],
        "generate --3d": ["generate", *prompts, "--workdir", workdir, "--out", out, "--3d"],
        "reconstruct": [
            "reconstruct",
            out / prompts[0],
            "--out",
            out / "one.glb",
            "--set",
            "reconstruction.method=fit",
        ],
        "verify": ["verify", "--workdir", workdir],
    }
    return {name: measure([BIN / "mvrag", *arguments]).seconds for name, arguments in commands.items()}


def print_table(title: str, columns: dict[str, dict[str, float]]) -> None:
    print(f"\n| {title} |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{column[row]:.1f}" for column in columns.values()), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--interfaces", nargs="+", default=["dagster", "cli", "python"])
    options = parser.parse_args()
    stages, commands = {}, {}
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            config = write_inputs(folder, scale)
            for interface in options.interfaces:
                seconds = stage_seconds(interface, config, folder / interface)
                stages[f"{interface} ×{scale}"] = dict(zip(FEATURES, seconds, strict=True))
            commands[f"×{scale}"] = single_commands(folder, folder / options.interfaces[0], scale)
    print_table("Seconds", stages)
    print_table("Seconds of `mvrag`", commands)
    for name, code in LOADING.items():
        # Until it is ready, and not Python's exit as well.
        times = [measure([sys.executable, "-c", f"{code}; import os; os._exit(0)"]).seconds for _ in range(9)]
        print(f"{name}: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
