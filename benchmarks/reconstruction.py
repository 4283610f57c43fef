"""Reconstructs objects from true renders. Compares the mesh with the true one, and 18 novel views with Blender's.

python benchmarks/reconstruction.py OBJECTS_DIR --cache DIR [--count 32] [--skip 100] [--method fit] [--inputs soft]
"""

import argparse
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from mvrag.common import seed_for
from mvrag.common.images import GREY, read_rgba
from mvrag.config import ReconstructionSettings, RenderSettings
from mvrag.reconstruction.builder import NOVEL_VIEWS, AssetBuilder, novel_cameras
from mvrag.reconstruction.pictures import to_array, to_image
from mvrag.reconstruction.shape_scores import glb_triangles, shape_scores
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.store.workmap import core_count
from mvrag.views import CAMERAS_FILE, read_cameras, view_path
from mvrag_model.backgrounds import on_background

RENDERING = RenderSettings(samples=8, denoise=False, random_views=(3, 3))
RIGS = ["frontal", "oblique", "seven", "soft"]
TRIANGLES = "triangles.npy"


def render_truth(worker: BlenderWorker, model: Path, folder: Path) -> None:
    """With one random lens and height: four views from a random azimuth, four from the front, and the circle.

    Seven views are the oblique ones and three from anywhere, as `mvrag render` gives.
    """
    seven = sample_cameras(RENDERING, seed_for(model.name))
    oblique = seven[:4]
    rigs = {
        "seven": seven,
        "oblique": oblique,
        "frontal": [replace(camera, azimuth=90 * index) for index, camera in enumerate(oblique)],
        "truth": novel_cameras(oblique[0], 0),
    }
    for name, cameras in rigs.items():
        if not (folder / name / CAMERAS_FILE).exists():
            worker.render(model, cameras, folder / name, RENDERING)
    soften(folder / "frontal", folder / "soft")
    if not (folder / TRIANGLES).exists():
        np.save(folder / TRIANGLES, worker.triangles(model, RENDERING))


def soften(source: Path, folder: Path) -> None:
    """As a small diffusion model draws them: 64 px on grey, with no alpha, blurred and a little noisy."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    rng = np.random.default_rng(0)
    for index, view in enumerate(read_views(source, 4)):
        small = on_background(view, GREY).resize((64, 64), Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(0.8))
        to_image(to_array(small) + rng.normal(0, 0.008, (64, 64, 3))).save(view_path(folder, index))


def read_views(folder: Path, count: int = NOVEL_VIEWS) -> list[Image.Image]:
    return [read_rgba(view_path(folder, index)) for index in range(count)]


def compare(views: Sequence[Image.Image], truths: Sequence[Image.Image]) -> tuple[float, float]:
    """The views' mean silhouette IoU, and the PSNR of their mean squared error on grey."""
    scores = []
    for pair in zip(views, truths, strict=True):
        ours, true = (np.asarray(image)[..., 3] > 127 for image in pair)
        error = np.subtract(*(np.asarray(on_background(image, GREY)) / 255 for image in pair))
        scores.append([(ours & true).sum() / (ours | true).sum(), np.square(error).mean()])
    iou, squared_error = np.mean(scores, axis=0)
    return iou, -10 * np.log10(squared_error)


def nearest_inputs(folder: Path) -> list[Image.Image]:
    cameras, front = read_cameras(folder)
    inputs = read_views(folder, len(cameras))
    return [inputs[round((c.azimuth - cameras[0].azimuth) / 90) % 4] for c in novel_cameras(cameras[0], front)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="a folder of GLBs")
    parser.add_argument("--cache", type=Path, required=True, help="where Blender's renders and the results are kept")
    parser.add_argument("--count", type=int, default=32)
    parser.add_argument("--skip", type=int, default=100, help="objects to pass over; the first 20 were tuned on")
    parser.add_argument("--method", choices=["fit", "lgm"], default="fit")
    parser.add_argument("--inputs", nargs="+", choices=RIGS, default=RIGS)
    arguments = parser.parse_args()
    models = sorted(arguments.objects.glob("*.glb"), key=lambda path: seed_for("reconstruction", path.name))
    models = models[arguments.skip :][: arguments.count]
    with BlenderWorker(threads=core_count()) as worker:
        for model in models:
            render_truth(worker, model, arguments.cache / model.stem)

    reconstructor = AssetBuilder(ReconstructionSettings(method=arguments.method))
    scores, shapes, seconds = defaultdict(list), defaultdict(list), defaultdict(list)
    for model in models:
        folder = arguments.cache / model.stem
        truths = read_views(folder / "truth")
        scores["empty picture"].append(compare([Image.new("RGBA", truths[0].size)] * NOVEL_VIEWS, truths))
        for rig in arguments.inputs:
            out, started = folder / f"{arguments.method}-{rig}", time.process_time()
            reconstructor.build(folder / rig, out)
            seconds[rig].append(time.process_time() - started)
            iou, psnr = compare(read_views(out / "novel"), truths)
            shape = shape_scores(glb_triangles(out / "model.glb"), np.load(folder / TRIANGLES))
            shapes[rig].append((shape["f_score"], shape["chamfer"]))
            found = f"F {shape['f_score']:.3f}  IoU {iou:.3f}  {psnr:.1f} dB  {seconds[rig][-1]:.1f} CPU-s"
            print(f"{model.stem:32} {rig:8} {found}", flush=True)
            scores[f"{arguments.method}, {rig}"].append((iou, psnr))
            if rig in ("frontal", "oblique"):
                scores[f"nearest input view, {rig}"].append(compare(nearest_inputs(folder / rig), truths))
    for name, rows in scores.items():
        (iou, psnr), (worst_iou, worst_psnr) = np.mean(rows, axis=0), np.min(rows, axis=0)
        print(f"{name:30} IoU {iou:.3f} (worst {worst_iou:.3f})  {psnr:.1f} dB (worst {worst_psnr:.1f})")
    for rig, each in seconds.items():
        (f_score, chamfer), worst = np.mean(shapes[rig], axis=0), min(shapes[rig])[0]
        found = f"F {f_score:.3f} (worst {worst:.3f})  Chamfer {chamfer:.4f}"
        print(f"{rig:8} {found}  {np.mean(each):.1f} CPU-s (worst {max(each):.1f})")


if __name__ == "__main__":
    main()
