"""Tells whether the user's folders have changed, without reading a file."""

from collections.abc import Iterable
from pathlib import Path

from mvrag.common import digest
from mvrag.config import Config
from mvrag.sources.files import list_files, stamp


def fingerprints(config: Config) -> dict[str, str]:
    """A digest for `corpus` and one for `training`, where the settings name folders for them."""
    classes = [config.classes.folder] if config.classes.folder else config.corpus.folders
    watched = {"corpus": config.corpus.folders, "training": [*filter(None, [config.objects.folder]), *classes]}
    return {name: _fingerprint(folders) for name, folders in watched.items() if folders}


def _fingerprint(folders: Iterable[Path]) -> str:
    return digest([[name, stamp(folder, name)] for folder in folders for name in list_files(folder, "watched")])
