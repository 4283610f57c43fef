"""Writes a work folder's base model as one self-contained float16 folder, as the starter model is shipped.

python -m mvrag.demo.export WORKDIR FOLDER
"""

import argparse
import json
import sys
from pathlib import Path

import torch

from mvrag.common import MVRAGError
from mvrag.store import Workspace
from mvrag.store.workspace import model_source
from mvrag_model import MVRAGPipeline


def export_model(source: str | Path, folder: Path) -> None:
    MVRAGPipeline.from_pretrained(source, dtype=torch.float16).save_pretrained(folder)
    for file in [folder / "model_index.json", *folder.glob("*/*config.json")]:
        config = json.loads(file.read_bytes())
        # The libraries note where each part was loaded from, which is a path of this machine.
        config.pop("_name_or_path", None)
        file.write_text(json.dumps(config, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workdir", type=Path, help="where `mvrag run base_model --profile starter` ran")
    parser.add_argument("folder", type=Path, help="the folder to write")
    options = parser.parse_args()
    try:
        workspace = Workspace(options.workdir)
        export_model(model_source(workspace, workspace.read_manifest("base_model").items[0]), options.folder)
    except MVRAGError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
