"""PSNR on the unseen concepts of a finished demo, after fine-tuning its base with each training λ.

    python -m benchmarks.text_weight work

Each concept keeps the references, seed and α that it had in the demo.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from mvrag.common.images import GREY, on_background
from mvrag.config.loading import load_config
from mvrag.curation.shards import SHARD
from mvrag.generation.sampling import reference_image
from mvrag.store import Workspace
from mvrag.store.workspace import model_source
from mvrag.views import four_views, read_cameras
from mvrag_model import MVRAGPipeline
from mvrag_model.training import train_adapter


def psnr(workspace: Workspace, model: str | Path) -> float:
    pipe = MVRAGPipeline.from_pretrained(model)
    pipe.set_progress_bar_config(disable=True)
    made = {(row.facts["case"], row.facts["method"]): row.facts for row in workspace.read_manifest("generations").items}
    errors = []
    for case in workspace.read_manifest("benchmark").items:
        if case.facts["split"] != "unseen":
            continue
        used, folder = made[case.id, "mvrag"], workspace.folder(case.facts["true_views"])
        views = pipe(
            case.facts["caption"],
            [reference_image(workspace.root, photo) for photo in used["references"]],
            alpha=used["alpha"],
            elevation=read_cameras(folder)[0][0].elevation,
            generator=torch.Generator().manual_seed(used["seed"]),
        ).images
        truth = np.array([on_background(view, GREY) for view in four_views(folder)]) / 255
        errors.append(np.square(views - truth).mean())
    return float(-10 * np.log10(errors).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--values", type=float, nargs="+", default=[0, 0.25, 0.5, 1])
    options = parser.parse_args()
    workspace, settings = Workspace(options.workdir), load_config(overrides={"profile": "demo"}).training
    base = model_source(workspace, workspace.read_manifest("base_model").items[0])
    objects, classes = (
        [workspace.folder(item.key) / SHARD for item in workspace.read_manifest(asset).items]
        for asset in ("multiview_shards", "class_shards")
    )
    print(f"not fine-tuned: {psnr(workspace, base):.2f} dB", flush=True)
    for value in options.values:
        with TemporaryDirectory() as folder:
            tuned = train_adapter(base, objects, classes, replace(settings, text_weight=value), Path(folder))
            print(f"λ = {value}: {psnr(workspace, tuned.model):.2f} dB", flush=True)


if __name__ == "__main__":
    main()
