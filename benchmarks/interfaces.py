"""Wall time of each feature through Dagster, the command line and Python, as the tables of docs/performance.md.

    python -m benchmarks.interfaces [--scales 1 4] [--interfaces dagster cli python]

Dagster and the command line start a process for each feature. Python is one process, which imports once. Each
gets one core, so that the interfaces and sizes can run side by side.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import mvrag
from benchmarks.measure import BIN, measure
from mvrag.common.layout import PIPELINES
from mvrag.runs.launching import dagster_home
from mvrag.store import Workspace

OBJECTS, STEPS = 4, 5
INTERFACES = {"dagster": "Dagster", "cli": "CLI", "python": "Python"}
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
    "Score, report and promote": ["eval_scores", "retrieval_scores", "eval_report", "promoted_model"],
    "A product list's views": ["generated_assets"],
}
_ALL = [asset for assets in FEATURES.values() for asset in assets]
NAMED = "A named experiment, from the cache"
FEATURES |= {"Nothing to do": _ALL, NAMED: _ALL[: _ALL.index("promoted_model")]}
type Timings = Iterable[tuple[str, float]]


def write_inputs(folder: Path, scale: int) -> None:
    """A world that nothing was tuned on, as plain folders of files."""
    world = {"world": "interfaces", "concepts": OBJECTS * scale, "photos_per_concept": 6}
    made = mvrag.run("objects", "corpus", workdir=folder / "world", settings={"demo": world})
    for asset, suffix in (("objects", ".glb"), ("corpus", "")):
        for item in made.read_manifest(asset).items:
            (target := folder / asset / f"{item.id}{suffix}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(made.root / item.facts["file"], target)
    names = sorted(path.stem for path in (folder / "objects").iterdir())[:scale]
    (folder / "products.txt").write_text("\n".join(names))
    (folder / "mvrag.yaml").write_text(
        "profile: demo\nobjects: {folder: objects}\ncorpus: {folders: corpus}\n"
        f"training: {{steps: {STEPS * scale}}}\nevaluation: {{reconstructed_cases: {scale}}}\n"
        f"benchmark: {{max_cases: {scale}, known_cases: 0, held_out_share: 0.6}}\n"
        "products: {file: products.txt, meshes: false}\n"
    )


def stage_seconds(interface: str, config: Path, workdir: Path) -> Timings:
    if interface == "python":
        code = "import sys; from benchmarks.interfaces import in_python; in_python(*sys.argv[1:])"
        measure([sys.executable, "-c", code, config, workdir])
        yield from json.loads((workdir.parent / "seconds.json").read_bytes()).items()
        return
    settings = {"MVRAG_CONFIG": str(config), "MVRAG_WORKDIR": str(workdir)}
    settings["DAGSTER_HOME"] = str(dagster_home(Workspace.create(workdir)))
    for feature, assets in FEATURES.items():
        command: list[str | Path]
        if interface == "dagster":
            command = [BIN / "dagster", "asset", "materialize", "-m", f"{PIPELINES}.definitions"]
            command += ["--select", ",".join(assets)]
            naming = ["--config-json", json.dumps({"resources": {"project": {"config": {"name": "a"}}}})]
        else:
            command, naming = [BIN / "mvrag", "run", *assets], ["--name", "a"]
        yield feature, measure([*command, *naming] if feature == NAMED else command, env=os.environ | settings).seconds


def in_python(config: str, workdir: str) -> None:
    seconds = {}
    for feature, assets in FEATURES.items():
        started = time.perf_counter()
        mvrag.run(*assets, workdir=workdir, config=config, name="a" if feature == NAMED else None)
        seconds[feature] = time.perf_counter() - started
    Path(workdir).with_name("seconds.json").write_text(json.dumps(seconds))


def command_seconds(folder: Path, workdir: Path, *, with_fixed: bool) -> Timings:
    """The commands that are no pipeline run. `with_fixed` adds those that take as long for any amount of data."""
    name = (folder / "products.txt").read_text().splitlines()[0]
    work = f"--workdir {workdir.name}"
    measure([BIN / "mvrag", "run", "--name", "b", "--workdir", workdir, "--config", folder / "mvrag.yaml"])
    commands = {
        "`status`": f"status {work}",
        "`run --dry-run`": f"run --dry-run --config ../mvrag.yaml {work}",
        "`render`": "render ../objects --size 64 --out renders",
        "`search --photos`, the first time": "search NAME --photos ../corpus",
        "`search --photos`, again": "search NAME --photos ../corpus",
        "`generate --prompts --3d`": f"generate --prompts ../products.txt --3d --out list {work}",
        "The same again": f"generate --prompts ../products.txt --3d --out list {work}",
        "`score`": "score list --benchmark ../corpus",
        "`report`": f"report {workdir.name} --out report",
        "`runs`": f"runs {work}",
        "`compare`": f"compare a b {work}",
        "`promote`": f"promote a {work}",
        "`export`": f"export model {work}",
        "`rollback`": f"rollback {work}",
        "`credits`": f"credits {work}",
        "`benchmark export`": f"benchmark export cases {work}",
        "`ratings export`": f"ratings export ratings.html --count 1 {work}",
        "`verify`": f"verify {work}",
        "`gc`": f"gc {work}",
    }
    fixed = {
        "`generate`": f"generate NAME --out one {work}",
        "`reconstruct`": "reconstruct list/NAME --out one.glb --set reconstruction.method=fit",
        "`doctor`": f"doctor {work}",
        "`init`": "init new",
        "`--help`": "--help",
    }
    for label, line in (commands | fixed if with_fixed else commands).items():
        arguments = [part.replace("NAME", name) for part in line.split()]
        yield label, measure([BIN / "mvrag", *arguments], cwd=workdir.parent).seconds
    if with_fixed:
        yield "`serve`, until it prints its address", serve_seconds(workdir)


def serve_seconds(workdir: Path) -> float:
    started = time.perf_counter()
    command: list[str | Path] = [BIN / "mvrag", "serve", "--port", "0", "--workdir", workdir]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=workdir.parent) as server:
        address = server.stdout and server.stdout.readline()
        seconds = time.perf_counter() - started
        server.terminate()
    if not address:
        raise SystemExit(f"{command} failed.")
    return seconds


class SecondsTable:
    """A cell has a time for each scale."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.rows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, column: str, timings: Timings) -> None:
        for row, seconds in timings:
            self.rows[row][column].append(f"{seconds:.1f}")

    def __str__(self) -> str:
        columns = list(next(iter(self.rows.values()), ()))
        lines = [f"| {self.title} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        lines += [f"| {row} | {' | '.join(map(' / '.join, cells.values()))} |" for row, cells in self.rows.items()]
        return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 4], help="The smallest first.")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    options = parser.parse_args()
    stages, commands, cores = SecondsTable("Feature"), SecondsTable("`mvrag`"), sorted(os.sched_getaffinity(0))
    pool = ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, [cores.pop()]))

    def timed(scale: int, interface: str) -> tuple[Timings, Timings]:
        folder = Path(scratch, str(scale))
        workdir, is_first = folder / interface / "work", interface == options.interfaces[0]
        features = list(stage_seconds(interface, folder / "mvrag.yaml", workdir))
        others = list(command_seconds(folder, workdir, with_fixed=scale == options.scales[0]) if is_first else ())
        print(f"{interface} ×{scale}: {features + others}", file=sys.stderr)
        return features, others

    with tempfile.TemporaryDirectory() as scratch, pool:
        for scale in options.scales:
            write_inputs(Path(scratch, str(scale)), scale)
        # The longest first, so that the cores finish together.
        wanted = [(scale, interface) for interface in options.interfaces for scale in options.scales[::-1]]
        runs = {one: pool.submit(timed, *one) for one in wanted}
    for scale, interface in product(options.scales, options.interfaces):
        features, others = runs[scale, interface].result()
        stages.add(INTERFACES[interface], features)
        commands.add("Seconds", others)
    print(stages, commands, sep="\n\n")


if __name__ == "__main__":
    main()
