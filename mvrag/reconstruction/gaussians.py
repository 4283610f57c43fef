"""3D Gaussians, and the PLY file that splat viewers read."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

SH_CONSTANT = 0.5 / np.sqrt(np.pi)
MIN_OPACITY = 0.005
PLY_FIELDS = {
    "positions": ["x", "y", "z"],
    "colours": ["f_dc_0", "f_dc_1", "f_dc_2"],
    "opacities": ["opacity"],
    "scales": ["scale_0", "scale_1", "scale_2"],
    "rotations": ["rot_0", "rot_1", "rot_2", "rot_3"],
}
# From glTF's and LGM's axes to those of the cameras.
Y_UP_TO_Z_UP = Rotation.from_euler("x", 90, degrees=True)
# Splat files have Y down, as COLMAP's cameras do. SuperSplat undoes this very turn when it opens one.
Y_UP_TO_SPLAT_FILE = Rotation.from_euler("z", 180, degrees=True)


@dataclass(frozen=True)
class Gaussians:
    positions: np.ndarray  # [N, 3]
    opacities: np.ndarray  # [N]
    scales: np.ndarray  # [N, 3] standard deviations
    rotations: np.ndarray  # [N, 4] unit quaternions, wxyz
    colours: np.ndarray  # [N, 3] in 0..1

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def orientations(self) -> Rotation:
        return Rotation.from_quat(self.rotations, scalar_first=True)

    def visible(self) -> Gaussians:
        keep = self.opacities >= MIN_OPACITY
        return Gaussians(**{name: values[keep] for name, values in vars(self).items()})

    def moved(self, turn: Rotation, shift: np.ndarray, scale: float = 1.0) -> Gaussians:
        """Turned and scaled about the origin, then shifted."""
        positions = scale * turn.apply(self.positions) + shift
        rotations = (turn * self.orientations).as_quat(scalar_first=True)
        return replace(self, positions=positions, scales=scale * self.scales, rotations=rotations)


def write_ply(gaussians: Gaussians, path: Path) -> None:
    """`gaussians` are in glTF's axes."""
    gaussians = gaussians.visible().moved(Y_UP_TO_SPLAT_FILE, np.zeros(3))
    # Clipped, so that a solid or flat Gaussian is still a finite number.
    opacities, scales = logit(gaussians.opacities.clip(max=1 - 1e-6)), np.log(gaussians.scales.clip(min=1e-9))
    columns = [gaussians.positions, (gaussians.colours - 0.5) / SH_CONSTANT, opacities, scales, gaussians.rotations]
    properties = "".join(f"property float {name}\n" for names in PLY_FIELDS.values() for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(gaussians)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + np.column_stack(columns).astype("<f4").tobytes())
