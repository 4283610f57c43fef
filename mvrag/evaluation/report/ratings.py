"""The user study of appendix A.8: a blinded page for the raters, and their answers as scores."""

import json
import logging
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from mvrag.common import MVRAGError, digest, fold, read_text
from mvrag.evaluation.methods.names import MAIN, TRIVIAL
from mvrag.evaluation.report.pages import credit_of, photo_uri, strip_uri, write_page
from mvrag.store import Facts, Item, Manifest, Result, Workspace
from mvrag.store.workspace import atomic_text

QUESTIONS = {
    "alignment": "How well do the 4 images match the object?",
    "realism": "How realistic do the 4 images look overall?",
    "consistency": "How well do the 4 images appear to be consistent with each other, "
    "as if they show different views of the same 3D object?",
}
KEY, SAVES = "key.json", "saves.json"
SAMPLE_PHOTOS, SIDE = 2, 256
_Code = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{12}$")]
log = logging.getLogger(__name__)


class _Answers(BaseModel):
    """What the page saves."""

    study: _Code
    rater: _Code
    name: str = ""
    saved: int = 0
    """In milliseconds since 1970."""
    ratings: dict[str, dict[str, Annotated[int, Field(ge=1, le=5, strict=True)]]]


def _code() -> str:
    return secrets.token_hex(6)


def export_study(workspace: Workspace, page: Path, methods: Sequence[str], count: int, seed: int) -> None:
    """The key to the page's codes stays in the work folder."""
    if page.exists():
        raise MVRAGError(f"{page} already exists, and raters may have it. Give another name.")
    generations: Manifest[Result] = workspace.read_manifest("generations")
    made: dict[str, dict[str, Item[Result]]] = defaultdict(dict)
    for item in generations.items:
        made[item.facts["method"]][item.facts["case"]] = item
    main = [name for name in made if generations.facts["methods"][name]["group"] == MAIN]
    methods = list(dict.fromkeys(methods)) or [name for name in main if name not in ("wrong_references", *TRIVIAL)]
    if unknown := [name for name in methods if name not in made]:
        raise MVRAGError(f"The last run has no method {unknown[0]}. Choose from: {', '.join(made)}.")
    unseen = [case for case in workspace.read_manifest("benchmark").items if case.facts["split"] == "unseen"]
    # Drawn by lot, so that nobody picks the cases that flatter a method.
    cases = sorted((c for c in unseen if all(c.id in made[name] for name in methods)), key=lambda c: digest(seed, c.id))
    if not cases:
        raise MVRAGError(f"No unseen case has views by all of {', '.join(methods)}. Leave one out.")
    study, objects = _code(), []
    key: Facts = {}
    for case in cases[:count]:
        sets = {_code(): made[name][case.id] for name in methods}
        key |= {code: {"method": one.facts["method"], "case": case.id, "views": one.key} for code, one in sets.items()}
        photos = case.facts["photos"][:SAMPLE_PHOTOS]
        samples = [photo_uri(workspace.root, photo, SIDE) for photo in photos]
        samples = samples or [strip_uri(workspace.folder(case.facts["true_views"]), SIDE // 2)]
        # The codes are random, so their order gives nothing away.
        strips = {code: strip_uri(workspace.folder(sets[code].key), SIDE) for code in sorted(sets)}
        credits = list(filter(None, map(credit_of, photos)))
        objects.append({"prompt": case.facts["caption"], "samples": samples, "credits": credits, "sets": strips})
    with atomic_text(workspace.root / "ratings" / study / KEY) as file:
        json.dump(key, file, indent=2)
    page.parent.mkdir(parents=True, exist_ok=True)
    write_page(page, "rating.html", study=study, objects=objects, questions=QUESTIONS)


def _read_answers(workspace: Workspace, path: Path) -> _Answers:
    if not path.is_file():
        raise MVRAGError(f"{path} is not a file. Give the files that the rating page saved.")
    try:
        answers = _Answers.model_validate_json(read_text(path).lstrip("\ufeff"))
    except ValidationError as error:
        first = error.errors()[0]
        place = " at " + "/".join(map(str, first["loc"])) if first["loc"] else ""
        remedy = "Ask for it again."
        raise MVRAGError(f"{path} is not as the rating page saved it ({first['msg']}{place}). {remedy}") from None
    key = workspace.root / "ratings" / answers.study / KEY
    if not key.exists():
        raise MVRAGError(f"{path} answers a page that {workspace.root} did not export. Give its work folder.")
    codes = json.loads(key.read_bytes()).keys()
    if answers.ratings.keys() != codes or any(one.keys() != QUESTIONS.keys() for one in answers.ratings.values()):
        raise MVRAGError(f"{path} does not answer exactly the questions of its page. Ask for it again.")
    # A page that was exported without the clock leaves only the file's own time.
    answers.saved = answers.saved or path.stat().st_mtime_ns // 10**6
    return answers


def _saves(study: Path) -> dict[str, Facts]:
    """Rater → the `name` that they gave and when they `saved`, oldest first."""
    known = json.loads((study / SAVES).read_bytes()) if (study / SAVES).exists() else {}
    saves = {file.stem: known.get(file.stem, {"name": "", "saved": 0}) for file in sorted(study.glob("raters/*.json"))}
    return dict(sorted(saves.items(), key=lambda pair: pair[1]["saved"]))


def _counted(saves: Mapping[str, Facts]) -> list[str]:
    """One person has a code for each browser, so of the codes under one name only the last counts."""
    return sorted({tuple(fold(save["name"]).split()) or rater: rater for rater, save in saves.items()}.values())


def import_answers(workspace: Workspace, paths: Sequence[Path]) -> list[Facts]:
    """Keeps all of the files or none, and gives their studies. What a rater saved last counts, in any order."""
    found = [(path, _read_answers(workspace, path)) for path in paths]
    for path, answers in sorted(found, key=lambda pair: -pair[1].saved):
        study = workspace.root / "ratings" / answers.study
        saves = _saves(study)
        if answers.saved < saves.get(answers.rater, {"saved": 0})["saved"]:
            log.info("%s is passed over, since its rater has saved a later file.", path)
            continue
        with atomic_text(study / "raters" / f"{answers.rater}.json") as file:
            json.dump(answers.ratings, file)
        with atomic_text(study / SAVES) as file:
            json.dump(saves | {answers.rater: {"name": answers.name, "saved": answers.saved}}, file)
    studies = {answers.study for _, answers in found}
    for saves in (_saves(workspace.root / "ratings" / study) for study in studies):
        for rater in sorted(saves.keys() - _counted(saves)):
            remedy = "If they are two people, ask one to save again under a fuller name."
            log.warning("Two raters are called %r, so only the later counts. %s", saves[rater]["name"], remedy)
    return [study for study in rated_studies(workspace) if study["study"] in studies]


def rated_studies(workspace: Workspace) -> list[Facts]:
    """For each study with answers, `methods` maps method → rater → question → mean over the objects."""
    studies = []
    for path in sorted(workspace.root.glob(f"ratings/*/{KEY}")):
        key = json.loads(path.read_bytes())
        methods: Facts = defaultdict(dict)
        for rater in _counted(_saves(path.parent)):
            ratings = json.loads((path.parent / "raters" / f"{rater}.json").read_bytes())
            for method in dict.fromkeys(one["method"] for one in key.values()):
                given = [ratings[code] for code, one in key.items() if one["method"] == method]
                methods[method][rater] = {name: fmean(one[name] for one in given) for name in QUESTIONS}
        if methods:
            views, cases = (sorted({one[name] for one in key.values()}) for name in ("views", "case"))
            study = {"study": path.parent.name, "methods": dict(methods), "views": views}
            studies.append(study | {"cases": len(cases), "objects": cases})
    return studies
