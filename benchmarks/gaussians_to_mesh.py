"""Scores the way from Gaussians to a GLB, on 65,536 Gaussians that are strewn over each true mesh.

python benchmarks/gaussians_to_mesh.py CACHE/* [--rough]

CACHE is that of benchmarks/reconstruction.py, which holds each object's triangles and views.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from mvrag.config import ReconstructionSettings
from mvrag.reconstruction.builder import AssetBuilder
from mvrag.reconstruction.fusion import gaussians_of
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP, Gaussians
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.reconstructors import Reconstructor
from mvrag.reconstruction.shape_scores import shape_scores
from mvrag.reconstruction.volume import Surface

COUNT = 65_536  # as LGM gives
FLOATERS = 60


class KnownGaussians(Reconstructor):
    gaussians: Gaussians

    def solve(self, views: Sequence[View]) -> Gaussians:
        return self.gaussians


def strewn_over(triangles: np.ndarray, rough: bool) -> Gaussians:
    """Discs on all faces, hidden ones too. Rough ones vary in place, size and opacity, and a few float about."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    points, faces = trimesh.sample.sample_surface(mesh, COUNT, seed=0)[:2]
    spacing = np.sqrt(mesh.area / COUNT)
    discs = gaussians_of(Surface(points, mesh.face_normals[faces], faces[:0], spacing), np.full((COUNT, 3), 0.5))
    discs = replace(discs, positions=np.array(points), scales=np.tile(spacing * np.array([1, 1, 0.1]), (COUNT, 1)))
    if not rough:
        return discs
    rng = np.random.default_rng(0)
    positions = discs.positions + rng.normal(0, 0.003, (COUNT, 3))
    positions[:FLOATERS] = rng.uniform(-0.6, 0.6, (FLOATERS, 3))
    scales = discs.scales * rng.lognormal(0, 0.4, (COUNT, 3))
    return replace(discs, positions=positions, scales=scales, opacities=rng.uniform(0.05, 0.95, COUNT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rough", action="store_true")
    arguments = parser.parse_args()
    builder = AssetBuilder(ReconstructionSettings(method=f"{__name__}:KnownGaussians"))
    rows = []
    for folder in arguments.folders:
        truth = np.load(folder / "triangles.npy")
        KnownGaussians.gaussians, started = strewn_over(truth, arguments.rough), time.process_time()
        with tempfile.TemporaryDirectory() as out:
            builder.build(folder / "frontal", Path(out))
            seconds = time.process_time() - started
            triangles = trimesh.load_mesh(Path(out, "model.glb")).triangles @ Y_UP_TO_Z_UP.as_matrix().T
        rows.append([shape_scores(triangles, truth)["f_score"], seconds])
        print(f"{folder.name:32} F-score {rows[-1][0]:.3f}  {seconds:.1f} CPU-s", flush=True)
    scores, each = np.transpose(rows)
    print(f"F-score {scores.mean():.3f} (worst {scores.min():.3f}), {each.mean():.1f} CPU-s (most {each.max():.1f})")


if __name__ == "__main__":
    main()
