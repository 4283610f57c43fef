"""Smoothing edges along their length. The denoiser leaves them as ragged as a few samples make them."""

import cv2
import numpy as np

# The share of a pixel on a straight edge that comes from its two neighbours along that edge.
STRENGTH = 0.6
HAZE = 0.08

cv2.setNumThreads(0)


def smooth_edges(picture: np.ndarray) -> None:
    """In place, on 8-bit RGBA with straight alpha."""
    left, top, width, height = cv2.boundingRect(picture[..., 3].copy())
    if not width:
        return
    window = picture[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]
    colours = window.astype(np.float32) / 255
    alpha = colours[..., 3].copy()
    colours[..., 3] = 1

    # On the outline, a denoised colour has been divided by a noisy alpha. Its fuller neighbours know better.
    outline = (alpha > 0) & (alpha < 1) & (cv2.erode(alpha, None) == 0)
    around = cv2.GaussianBlur(colours * (alpha**2)[..., None], (3, 3), 0)[outline]
    colours[outline] = around / around[:, 3:]
    colours *= alpha[..., None]

    # The structure tensor gives each edge's direction, and how straight it is: 0 at corners and in fine texture.
    dx, dy = cv2.Scharr(colours, -1, 1, 0, scale=1 / 32), cv2.Scharr(colours, -1, 0, 1, scale=1 / 32)
    total = np.ones((1, 4), np.float32)
    xx, yy, xy = (cv2.GaussianBlur(cv2.transform(one, total), (5, 5), 1) for one in (dx * dx, dy * dy, dx * dy))
    angle = np.arctan2(2 * xy, xx - yy) / 2
    straightness = ((2 * xy) ** 2 + (xx - yy) ** 2) / (xx + yy + 1e-4) ** 2
    rows, columns = np.indices(alpha.shape, np.float32)
    across, down = -np.sin(angle), np.cos(angle)
    ahead, behind = (
        cv2.remap(colours, columns + way * across, rows + way * down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for way in (1, -1)
    )
    colours += ((ahead + behind) / 2 - colours) * (STRENGTH * straightness)[..., None]

    smoothed = colours[..., 3].copy()
    colours /= smoothed.clip(min=1e-6)[..., None]
    # Interpolation would spread a faint haze over what is wholly solid or empty.
    colours[..., 3] = np.where((np.abs(smoothed - alpha) < HAZE) & ((alpha == 0) | (alpha == 1)), alpha, smoothed)
    window[:] = cv2.convertScaleAbs(colours, alpha=255)
