"""Where LGM's weights are. Importing this loads no torch."""

import logging
from pathlib import Path
from typing import Literal

from mvrag.common.errors import Failed, MVRAGError
from mvrag.config import ReconstructionSettings
from mvrag.config.reconstruction import PUBLISHED_LGM
from mvrag_model.sources import fetch

# The repository's other files predate a fix to the rotations.
WEIGHTS_FILE = "model_fp16_fixrot.safetensors"


def find_weights(source: str) -> Path:
    try:
        path = fetch(source, [WEIGHTS_FILE, "config.json"])
    except MVRAGError as error:
        # The shared loader's remedies are those for a diffusion model.
        cause = f" ({type(error.__cause__).__name__})" if error.__cause__ else ""
        raise Failed(
            f"LGM's weights {source!r} are neither on disk nor to be had from the hub{cause}. "
            f"Set reconstruction.lgm to a copy of {WEIGHTS_FILE}, or reconstruction.method to fit."
        ) from error
    for file in (path, path / WEIGHTS_FILE, path / "model.safetensors"):
        if file.is_file():
            return file
    raise MVRAGError(
        f"{path} holds neither {WEIGHTS_FILE} nor model.safetensors. Set reconstruction.lgm to LGM's weights file."
    )


LGM_VIEW_SIZE = 256


def choose_method(settings: ReconstructionSettings, view_size: int) -> Literal["lgm", "fit"]:
    """What `auto` means here. Weights that the user named are never passed over."""
    if settings.method != "auto":
        return settings.method
    if view_size < LGM_VIEW_SIZE:
        return "fit"
    try:
        find_weights(settings.lgm)
    except Failed:
        if settings.lgm != PUBLISHED_LGM:
            raise
        logging.getLogger(__name__).warning(
            "LGM's weights (%s) cannot be downloaded, so the weight-free fit runs. "
            "For LGM, check the connection, or set reconstruction.lgm to a copy of %s.",
            PUBLISHED_LGM,
            WEIGHTS_FILE,
        )
        return "fit"
    return "lgm"
