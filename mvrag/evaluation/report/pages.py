"""What the report and the rating page share: templates that escape users' text, and small inlined pictures."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image, ImageOps

from mvrag.common.images import contact_sheet, data_uri
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo
from mvrag.views import four_views

TEMPLATES = Path(__file__).parent / "templates"


def write_page(path: Path, template: str, **values: Any) -> None:
    files = FileSystemLoader(TEMPLATES)
    pages = Environment(loader=files, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    path.write_text(pages.get_template(template).render(values), encoding="utf-8", errors="replace")


def strip_uri(folder: Path, side: int) -> str:
    return data_uri(contact_sheet([four_views(folder)], side))


def photo_uri(root: Path, photo: Photo, side: int) -> str:
    return data_uri(ImageOps.fit(open_photo(root, photo, side), (side, side), Image.Resampling.BICUBIC))
