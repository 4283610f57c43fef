from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit
from trimesh.exchange.ply import load_ply

from mvrag.reconstruction.gaussians import PLY_FIELDS, SH_CONSTANT, Gaussians


def read_ply(path: Path) -> Gaussians:
    """As SuperSplat shows it: turned by 180° about Z, with Y up."""
    with path.open("rb") as file:
        table = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]["data"]
    stored = {field: np.column_stack([table[name] for name in names]) for field, names in PLY_FIELDS.items()}
    return Gaussians(
        positions=stored["positions"],
        opacities=expit(stored["opacities"][:, 0]),
        scales=np.exp(stored["scales"]),
        rotations=stored["rotations"] / np.linalg.norm(stored["rotations"], axis=1, keepdims=True),
        colours=stored["colours"] * SH_CONSTANT + 0.5,
    ).moved(Rotation.from_euler("z", -180, degrees=True), np.zeros(3))
