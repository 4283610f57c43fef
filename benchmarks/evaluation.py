"""CPU time of scoring, beside a script that calls transformers and torchmetrics for each method in turn.

python -m benchmarks.evaluation --workdir DIR [--cases 6]
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchmetrics.image.fid import FrechetInceptionDistance
from transformers import AutoImageProcessor, AutoModel

from mvrag.benchmark.cases import choose_cases
from mvrag.benchmark.view_folders import folder_name
from mvrag.config.loading import load_config
from mvrag.evaluation.outside import score_folder
from mvrag.evaluation.scoring.metrics import frechet_distance
from mvrag.models.encoders import INCEPTION_FEATURES
from mvrag.sources.photos.files import open_photo
from mvrag.store import Manifest, Store, Workspace

METHODS = ("mvrag", "text_only", "wrong_references")


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def lay_out(workspace: Workspace, scratch: Path, count: int) -> None:
    """A folder of held-out photos, and one of views for each method."""
    made = {(row.facts["method"], row.facts["case"]): row for row in workspace.read_manifest("generations").items}
    cases = [case for case in workspace.read_manifest("benchmark").items if (METHODS[-1], case.id) in made]
    for case in cases[:count]:
        name = folder_name(case.id)
        (scratch / "photos" / name).mkdir(parents=True)
        for index, photo in enumerate(case.facts["photos"]):
            open_photo(workspace.root, photo).save(scratch / "photos" / name / f"{index}.png")
        for method in METHODS:
            shutil.copytree(workspace.folder(made[method, case.id].key), scratch / method / name)


@torch.no_grad()
def script(scratch: Path, source: str, methods: tuple[str, ...]) -> list[float]:
    model, processor = AutoModel.from_pretrained(source), AutoImageProcessor.from_pretrained(source)

    def embed(folder: Path) -> torch.Tensor:
        images = [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))]
        return torch.nn.functional.normalize(model(**processor(images, return_tensors="pt")).pooler_output)

    cases = list((scratch / "photos").iterdir())
    return [
        float(np.mean([100 * (embed(scratch / method / case.name) @ embed(case).T).mean() for case in cases]))
        for method in methods
    ]


def ours(scratch: Path, source: str, methods: tuple[str, ...]) -> list[float]:
    settings = {"folder": str(scratch / "photos"), "references": "corpus"}
    config = load_config(overrides={"benchmark": settings, "evaluation.dinov2_model": source})
    store = Store(Workspace.create(scratch / "work"), config.compute)
    benchmark = choose_cases(store, config, Manifest([]))
    tables = (score_folder(store, config, scratch / method, benchmark, in_3d=False)[0][0] for method in methods)
    return [table.rows[0].cells["dinov2"]["value"] for table in tables]


def library_fid(made: np.ndarray, real: np.ndarray) -> float:
    given: Any = torch.nn.Identity()
    given.num_features = INCEPTION_FEATURES
    metric = FrechetInceptionDistance(feature=given)
    metric.update(torch.from_numpy(made), real=False)
    metric.update(torch.from_numpy(real), real=True)
    return float(metric.compute())


def compare(task: str, theirs: Callable[[], Any], mine: Callable[[], Any]) -> None:
    (slow, expected), (fast, found) = timed(theirs), timed(mine)
    gap = np.abs(np.subtract(found, expected)).max()
    print(f"{task} | {slow:.2f} | {fast:.2f} | {slow / fast:.1f}× | {gap:.1g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", type=Path, required=True, help="A work folder that has generations.")
    parser.add_argument("--cases", type=int, default=6)
    parser.add_argument("--dinov2", default="facebook/dinov2-small")
    arguments = parser.parse_args()
    # Neither side is to pay for the download or the imports.
    AutoModel.from_pretrained(arguments.dinov2), AutoImageProcessor.from_pretrained(arguments.dinov2)
    print("task | script, CPU-s | mvrag, CPU-s | speed-up | largest difference")
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(Workspace(arguments.workdir), Path(scratch), arguments.cases)
        tasks = {"DINOv2, the first method": METHODS[:1], "two more methods": METHODS[1:], "one again": METHODS[:1]}
        for task, methods in tasks.items():
            compare(task, *(partial(side, Path(scratch), arguments.dinov2, methods) for side in (script, ours)))
    # The time depends on the sizes alone: those of the demo, then 196 prompts with 4 views and 4 photos.
    for count in (104, 784):
        features = np.random.default_rng(0).random((2, count, INCEPTION_FEATURES))
        compare(
            f"FID of {count} views' features", partial(library_fid, *features), partial(frechet_distance, *features)
        )


if __name__ == "__main__":
    main()
