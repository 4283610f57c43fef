"""The `serve` command."""

import logging
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from mvrag.cli.options import (
    Device,
    Fast,
    Given,
    ModelName,
    Photos,
    Precision,
    ResultsFolder,
    ServingWorkdir,
    Web,
    command,
    open_workspace,
)
from mvrag.common import MVRAGError

commands = Typer()
log = logging.getLogger(__name__)


@command(commands)
def serve(
    given: Given,
    context: Context,
    photos: Photos = None,
    workdir: ServingWorkdir = None,
    web: Web = None,
    model: ModelName = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any that is free.")] = 7860,
    out: ResultsFolder = Path("outputs"),
    fast: Fast = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Keep the model loaded behind a page and an HTTP API, and print their address."""
    from mvrag.app.studio import Studio
    from mvrag_model.placement import placed

    config = given.load({"retrieval.web": web}, start={})
    workspace = open_workspace(workdir) if workdir else None
    # Before the model loads, so that a busy port fails at once.
    try:
        listener = context.with_resource(socket.create_server(("127.0.0.1", port)))
    except OSError as error:
        raise MVRAGError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    context.with_resource(placed(device, precision))
    uploads = Path(context.with_resource(tempfile.TemporaryDirectory(prefix="mvrag-uploads-")))
    out.mkdir(parents=True, exist_ok=True)
    studio = Studio(config, photos, workspace, model, fast=fast, out=out.resolve(), uploads=uploads)

    from mvrag.app.server import start_answering

    start_answering(studio, listener)
    with suppress(KeyboardInterrupt):
        print("http://{}:{}".format(*listener.getsockname()), flush=True)
        log.info("Results go to %s. Ctrl-C stops the server.", out)
        studio.queue.run()
