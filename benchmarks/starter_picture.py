"""The README's picture, from a finished demo: references, the views before and after training, and the truth.

    python -m benchmarks.starter_picture work docs/images/starter.png

No concept is chosen by its result: each row is the alphabetically first unseen concept of a family not yet shown.
"""

import argparse
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mvrag.common.images import GREY
from mvrag.sources.photos.files import open_photo
from mvrag.store import Workspace
from mvrag.views import four_views
from mvrag_model.backgrounds import on_background

HEADINGS = "Retrieved photos", "Before training", "After training", "Truth (never seen)"
CELL, GAP, LINE, NAME_WIDTH = 64, 10, 24, 110
ROWS = 6


def rows(workspace: Workspace) -> dict[str, list[list[Image.Image]]]:
    """By prompt, the pictures under each heading."""
    made = {(row.facts["case"], row.facts["method"]): row for row in workspace.read_manifest("generations").items}
    unseen = [case for case in workspace.read_manifest("benchmark").items if case.facts["split"] == "unseen"]
    first_of_family = {}
    for case in sorted(unseen, key=lambda case: case.id):
        first_of_family.setdefault(case.id.split()[-1], case)
    table = {}
    for case in list(first_of_family.values())[:ROWS]:
        before, after = made[case.id, "untuned"], made[case.id, "mvrag"]
        photos = [open_photo(workspace.root, photo, CELL) for photo in after.facts["references"]]
        folders = map(workspace.folder, (before.key, after.key, case.facts["true_views"]))
        views = [[on_background(view, GREY) for view in four_views(folder)] for folder in folders]
        table[case.facts["caption"]] = [photos, *views]
    return table


def draw(table: dict[str, list[list[Image.Image]]]) -> Image.Image:
    lefts = [NAME_WIDTH + column * (4 * CELL + GAP) for column in range(len(HEADINGS))]
    sheet = Image.new("RGB", (lefts[-1] + 4 * CELL, LINE + len(table) * (CELL + 2)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for left, heading in zip(lefts, HEADINGS, strict=True):
        pen.text((left + 2 * CELL, LINE / 2), heading, "black", font, anchor="mm")
    for row, (prompt, groups) in enumerate(table.items()):
        top = LINE + row * (CELL + 2)
        pen.text((4, top + CELL / 2), prompt.replace(" ", "\n"), "black", font, anchor="lm")
        for left, group in zip(lefts, groups, strict=True):
            for index, picture in enumerate(group):
                sheet.paste(picture.resize((CELL, CELL)), (left + index * CELL, top))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    # Six bits of each channel look the same, and take half the space.
    draw(rows(Workspace(options.workdir))).point(lambda level: level | 3).save(options.out, optimize=True)


if __name__ == "__main__":
    main()
