"""The `mvrag` command. Data goes to standard output, and progress and messages to standard error.

Commands import what they need when they run, so that `--help` is instant.
"""

import atexit
import gc
import logging
import os
import signal
import sys
from types import FrameType

import typer

from mvrag.cli import data, doctor, evaluate, experiments, generate, pipeline, serve, tools, upkeep
from mvrag.common import MVRAGError
from mvrag_model.tuning import tuned_process

app = typer.Typer(
    help="Retrieval-augmented multiview diffusion: from a rare object's name to four views and a 3D asset.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (pipeline, generate, serve, evaluate, experiments, data, tools, upkeep, doctor):
    app.add_typer(module.commands)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if not getattr(record, "has_bar", False):
            tqdm.write(self.format(record), file=sys.stderr)


def _interrupt(_: int, frame: FrameType | None) -> None:
    # Not by sending SIGINT, which a background job ignores.
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def main() -> None:
    # After `gc.freeze` below, Triton would list its objects as leaked, under the command's last line.
    atexit.register(os.dup2, os.open(os.devnull, os.O_WRONLY), 2)
    for package in ("mvrag", "mvrag_model"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(_AboveProgressBars())
        logger.propagate = False
    # A scheduler's SIGTERM then ends a run as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        with tuned_process():
            app(prog_name="mvrag")
    except (MVRAGError, OSError) as error:
        sys.exit(f"Error: {' '.join(str(error).splitlines())}")
    finally:
        # Spares the collector a last walk through every imported library, which takes seconds after torch.
        gc.freeze()
