"""What the report and the rating page share: templates that escape users' text, and small inlined pictures."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image, ImageOps

from mvrag.common.images import contact_sheet, data_uri
from mvrag.retrieval.library import CREDITS
from mvrag.sources.photos.files import open_photo
from mvrag.store import Facts, Photo
from mvrag.views import four_views

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    files = FileSystemLoader(TEMPLATES)
    pages = Environment(loader=files, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return pages.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    path.write_text(render(template, **values), encoding="utf-8", errors="replace")


def credit_of(photo: Photo) -> Facts:
    """Empty unless its source names an author, a licence or a page."""
    credit = {name: value for name in CREDITS if (value := photo.get(name))}
    return credit if credit.keys() - {"title"} else {}


def strip_uri(folder: Path, side: int) -> str:
    return data_uri(contact_sheet([four_views(folder)], side))


def photo_uri(root: Path, photo: Photo, side: int) -> str:
    return data_uri(ImageOps.fit(open_photo(root, photo, side), (side, side), Image.Resampling.BICUBIC))
