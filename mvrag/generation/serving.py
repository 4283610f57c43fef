"""Which model and which photos make users' results."""

from pathlib import Path

from pydantic import BaseModel

import mvrag_model
from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.retrieval.library import Library
from mvrag.retrieval.web import WebPhotos
from mvrag.sources.photos.fetching import user_store
from mvrag.store import Workspace
from mvrag.store.promoted import is_untuned, serving
from mvrag.store.workspace import model_source


class ServedModel(BaseModel):
    model: str
    untuned: bool = False
    """Whether the model is a work folder's starting checkpoint."""
    adapter: str | None = None
    """That of a starting checkpoint, where it takes one from elsewhere."""


def served_model(workspace: Workspace | None, named: str | None = None) -> ServedModel:
    """The named model, or else the one that the work folder serves, or else the published one."""
    # Late, so that a search does not wait for the hub's client.
    from mvrag_model.sources import DEFAULT_MODEL

    if workspace and not named and (served := serving(workspace)):
        source = model_source(workspace, served)
        return ServedModel(model=source, untuned=is_untuned(served), adapter=served.facts.get("adapter"))
    return ServedModel(model=named or DEFAULT_MODEL)


def open_photos(
    photos: Path | None, workspace: Workspace | None, config: Config
) -> tuple[Library | None, WebPhotos | None]:
    """Only the settings of this call turn the web on, and never those that an index was built with."""
    gate = config.retrieval.model_dump(exclude_unset=True)
    library = None
    if photos:
        library = Library.of_folder(photos, **gate)
    elif workspace:
        library = Library.of_workdir(workspace, **gate)
    if library:
        library.retriever.download = config.download
    settings = library.retriever.settings if library else config.retrieval
    return library, WebPhotos(user_store(), settings, config.download) if config.retrieval.web else None


def revision_of(model: str) -> str:
    """Changes with the weights. Imports no torch."""
    try:
        return mvrag_model.model_revision(model)
    except MVRAGError as error:
        raise MVRAGError(f"{error}. The toy-sized --model starter needs no download.") from error
