"""One process of a launched run: `accelerate launch [OPTIONS] -m mvrag_model.training FOLDER`."""

import argparse
import sys
from pathlib import Path

import torch
from tqdm import tqdm

from mvrag_model.errors import MVRAGError
from mvrag_model.training.jobs import TrainingJob
from mvrag_model.training.shards import index_shards
from mvrag_model.tuning import tuned_process


@tuned_process()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the run's folder, which holds job.json")
    bars: list[tqdm] = []

    def progress(done: int, total: int) -> None:
        # Only the first process reports, so only it gets a bar.
        if not bars:
            bars.append(tqdm(desc="training", initial=done - 1, total=total, unit="step"))
        bars[0].update()

    try:
        job = TrainingJob.read(parser.parse_args().folder)
        job.train(index_shards(job.multiview_shards, job.class_shards), progress)
    except MVRAGError as error:
        sys.exit(str(error))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
