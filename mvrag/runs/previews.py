"""A small picture of what an asset holds."""

from functools import partial

from PIL import Image

from mvrag.common.images import contact_sheet, read_rgba
from mvrag.sources.photos.files import open_photo
from mvrag.store import Manifest, Photo, Workspace

CELL = 80
ROWS, COLUMNS = 4, 8


def stored_pictures(workspace: Workspace, manifest: Manifest, pattern: str, key_fact: str = "") -> Image.Image | None:
    """A row for each of the first items. `key_fact` names a fact that holds the key of another item to show."""
    folders = [workspace.folder(item.facts[key_fact] if key_fact else item.key) for item in manifest.first(ROWS)]
    rows = [[read_rgba(path) for path in sorted(folder.glob(pattern))[:COLUMNS]] for folder in folders]
    return contact_sheet(rows, CELL) if any(rows) else None


views = partial(stored_pictures, pattern="view_*.png")


def photos(workspace: Workspace, manifest: Manifest[Photo]) -> Image.Image | None:
    items = manifest.items
    spread = items[:: max(1, len(items) // (2 * COLUMNS))][: 2 * COLUMNS]
    images = [open_photo(workspace.root, item.facts, CELL) for item in spread]
    return contact_sheet([images[:COLUMNS], images[COLUMNS:]], CELL) if images else None


def products(workspace: Workspace, manifest: Manifest) -> Image.Image | None:
    folders = [workspace.root / item.facts["folder"] for item in manifest.first(ROWS)]
    rows = [list(map(read_rgba, sorted(folder.glob("view_?.png")))) for folder in folders]
    return contact_sheet(rows, CELL) if rows else None


def training_pictures(workspace: Workspace, manifest: Manifest) -> dict[str, Image.Image]:
    [item] = manifest.items
    names = [name for name in ("curves", "samples") if name in item.facts]
    return {name: read_rgba(workspace.folder(item.key) / item.facts[name]).convert("RGB") for name in names}
