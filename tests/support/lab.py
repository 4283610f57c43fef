"""A small world that the assets' own functions run on, without Dagster, and with drawings in place of renders."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import assets  # noqa: F401 - registers the steps
from mvrag.common import seed_for
from mvrag.config.loading import load_config
from mvrag.store import Job, Manifest, Store, Task, Workspace
from mvrag.views import Camera, view_path, write_cameras
from mvrag_model.backgrounds import clutter
from pipelines.launch import planned_assets

MARKUP, FORMULA = "<b>x</b> striped jug", "=1+1 spotted teapot"
UNSEEN = [MARKUP, FORMULA, "Citroën lamp"]
KNOWN = ["zorbal mug", "quibix vase", "plonk bottle"]
TRAINING = ["corpus", "image_classes", "class_subset", "bm25_index", "aesthetic_subset", "benchmark"]
TRAINING += ["retrieval_views", "multiview_shards", "class_shards", "base_model", "training_run"]
EVALUATION = ["benchmark", "ablation_runs", "generations", "reconstructions", "eval_scores", "retrieval_scores"]
EVALUATION += ["eval_report"]


def colour(name):
    return tuple(np.random.default_rng(seed_for(name)).integers(0, 256, 3).tolist())


def photo(name, index, side=64):
    image = clutter(side, np.random.default_rng(seed_for(name, index)))
    ImageDraw.Draw(image).ellipse([side * at for at in (0.2, 0.1 + 0.02 * index, 0.8, 0.9)], colour(name))
    return image


def write_photos(folder, names, count):
    """A folder for each name, and metadata with the names as they are spelled."""
    for name in names:
        within = "".join(letter if letter.isalnum() else "_" for letter in name)
        (folder / within).mkdir(parents=True)
        for index in range(count):
            photo(name, index).save(folder / within / f"{index}.png")
            with (folder / "metadata.jsonl").open("a") as table:
                record = {"file_name": f"{within}/{index}.png", "prompt": name, "text": f"{name} number {index}"}
                print(json.dumps(record), file=table)
    return folder


def draw_views(folder, name, side=64):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(4):
        view = Image.new("RGBA", (side, side))
        ImageDraw.Draw(view).ellipse([side * at for at in (0.25, 0.15, 0.75, 0.85)], colour(name))
        ImageDraw.Draw(view).rectangle([side * at for at in (0.4, 0.3 + 0.1 * index, 0.6, 0.7)], "black")
        view.save(view_path(folder, index))
    write_cameras(folder, [Camera(10, 90 * index, 1.66, 35) for index in range(4)])
    return folder


def _draw(source, out):
    draw_views(out, source)
    return {"caption": source, "content": f"object {source}", "views": 4}


@dataclass
class Lab:
    root: Path
    settings: dict

    @classmethod
    def create(cls, root, starter, dinov2):
        write_photos(root / "benchmark", UNSEEN, 8)
        write_photos(root / "photos", KNOWN, 5)
        lab = cls(
            root,
            {
                "base_model.checkpoint": str(starter),
                "benchmark": {"references": "own", "known_cases": 2},
                "class_filter.judge": "none",
                "training": {"steps": 2, "batch_size": 2},
                "generation": {"steps": 2, "probe_steps": 1},
                "reconstruction": {"resolution": 16, "faces": 100, "texture_size": 64, "render_size": 32},
                "evaluation": {"dinov2_model": str(dinov2), "reconstructed_cases": 0},
                "compute.workers": 1,
            },
        )
        store = lab.store()
        for asset in ("objects", "renders"):
            store.workspace.write_manifest(
                asset, Manifest(store.map(Task("renders", _draw), (Job(n, n, n) for n in KNOWN)))
            )
        lab.run(TRAINING)
        return lab

    def copy(self, root):
        return Lab(shutil.copytree(self.root, root), self.settings)

    def config(self, **overrides):
        folders = {"benchmark.folder": str(self.root / "benchmark"), "corpus.folders": str(self.root / "photos")}
        return load_config(overrides=self.settings | folders | overrides)

    def store(self):
        return Store(Workspace.create(self.root / "work"), self.config().compute)

    def read(self, asset):
        return self.store().workspace.read_manifest(asset)

    def run(self, names=EVALUATION, **overrides):
        """The ids of the rows that each asset computed."""
        config, workspace, computed = self.config(**overrides), self.store().workspace, {}
        for name in names:
            manifest = planned_assets([name])[name].build(config, workspace)
            workspace.write_manifest(name, manifest)
            computed[name] = sorted(row.id for row in manifest.rows if row.state == "computed")
        return {name: ids for name, ids in computed.items() if ids}

    @property
    def report(self):
        return self.root / "work" / "reports" / "latest"

    def cells(self):
        return {(c["table"], c["row"], c["metric"]): c for c in json.loads((self.report / "tables.json").read_bytes())}

    def embedded(self):
        """The name of every vector in the store, as often as it was computed."""
        listings = (self.root / "work" / "store" / "embeddings").glob("*/*/members.txt")
        return [name for listing in listings for name in listing.read_text().split()]
