"""Where LGM's weights are. Importing this loads no torch."""

from pathlib import Path

from mvrag.common import Failed, MVRAGError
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
    remedy = "Set reconstruction.lgm to LGM's weights file."
    raise MVRAGError(f"{path} holds neither {WEIGHTS_FILE} nor model.safetensors. {remedy}")
