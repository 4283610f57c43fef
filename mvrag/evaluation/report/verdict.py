"""What a report's numbers mean, in a few sentences. None claims more than its interval supports."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

from mvrag.config.uses import shown_value
from mvrag.evaluation.gains import COUNTERPARTS, gains, unbeaten, unseen_scores, with_counterpart
from mvrag.evaluation.intervals import CAUTIOUS_LEVEL, MIN_CASES, cautious_interval, direction
from mvrag.evaluation.methods.names import UNTUNED
from mvrag.evaluation.report.comparison import differing_settings, run_title, shared_scores
from mvrag.evaluation.scoring.metric import Column
from mvrag.evaluation.scoring.metrics import columns
from mvrag.store import Facts

Tone = Literal["good", "bad", "neutral"]
TONES: dict[int, Tone] = {1: "good", -1: "bad", 0: "neutral"}
SHOWN_SETTINGS = 3
# What the rows of each asset of the funnel are.
_ROWS = {
    "objects": "3D files",
    "renders": "objects in rendering",
    "aesthetic_subset": "objects by their aesthetic score",
    "image_classes": "training photos",
    "class_subset": "classes",
    "corpus": "photos of the corpus",
    "benchmark": "cases",
    "generations": "generations",
    "reconstructions": "reconstructions",
}
_STANDINGS: dict[str, tuple[Tone, str]] = {
    "promoted": ("good", "The model was promoted."),
    "replaced": ("neutral", "The model was promoted, and a later one has replaced it."),
    "rolled_back": ("bad", "The model was promoted, and then rolled back."),
    "refused": ("bad", "The model was not promoted."),
}


@dataclass(frozen=True)
class Contrast:
    """The model against one rival, case by case."""

    id: str
    rival: str
    column: Column
    pairs: dict[str, tuple[float, float]]
    """Case → the rival's score and ours."""

    @cached_property
    def gains(self) -> dict[str, float]:
        return {case: ours - theirs for case, (theirs, ours) in sorted(self.pairs.items())}

    @cached_property
    def worse(self) -> dict[str, float]:
        """By as much as shows in the printed digits."""
        return {case: gain for case, gain in self.gains.items() if round(gain, self.column.digits) < 0}

    def evidence(self) -> str:
        digits, found = self.column.digits, list(self.gains.values())
        theirs, ours = map(fmean, zip(*self.pairs.values(), strict=True))
        text = f"{self.column.label} is {ours:.{digits}f} against {theirs:.{digits}f} for {self.rival}, "
        text += f"on {_counted(len(found), 'unseen case')}"
        if len(found) < MIN_CASES:
            return f"{text}. It takes {MIN_CASES} to tell a gain from luck."
        low, high = cautious_interval(found)
        interval = f"{CAUTIOUS_LEVEL:.1%} interval {low:+.{digits}f} to {high:+.{digits}f}"
        return f"{text}: {ours - theirs:+.{digits}f} ({interval})."


class VerdictLine(NamedTuple):
    id: str
    tone: Tone
    claim: str
    evidence: str = ""
    contrast: Contrast | None = None

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}".strip()


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _deciding(record: Facts) -> tuple[str, Column]:
    """promotion.metric as the quality check takes it, or DINOv2 where that cannot decide."""
    shown, metric = columns(record.get("own_metrics", {})), record["run"].get("metric", "dinov2")
    scored = [row["scores"] for row in record["results"] if (row["method"], row["split"]) == ("mvrag", "unseen")]
    if metric not in COUNTERPARTS and not (any(metric in one for one in scored) and shown[metric].higher_is_better):
        metric = "dinov2"
    names = with_counterpart(metric)[::-1]
    used = {next((name for name in names if name in one), None) for one in scored}
    labels = [shown[name].label for name in names if name in used]
    return metric, shown[metric]._replace(label="DINOv2 to true views or photos" if labels[1:] else "".join(labels))


def _against_control(record: Facts, subject: str, control: str, rival: str, caveat: str = "") -> VerdictLine:
    metric, column = _deciding(record)
    ours, theirs = (unseen_scores(record["results"], method, metric) for method in ("mvrag", control))
    # Without references the model is its base, so those cases would only pull the gain towards 0.
    with_references = {row["case"] for row in record["results"] if row["method"] == "mvrag" and row["references"]}
    pairs = {case: (theirs[case], ours[case]) for case in ours.keys() & theirs.keys() & with_references}
    if not pairs:
        return VerdictLine(
            subject, "neutral", f"{subject.title()} was not tested.", "No scored unseen case has references."
        )
    contrast = Contrast(subject, rival, column, pairs)
    sign = direction(list(contrast.gains.values()))
    claims = {1: f"{subject.title()} helped.", -1: f"{subject.title()} did harm."}
    claim = claims.get(sign, f"It is not clear whether {subject} helped.")
    return VerdictLine(subject, TONES[sign], claim, f"{contrast.evidence()} {caveat}".strip(), contrast)


def _retrieval(record: Facts) -> VerdictLine:
    unseen = [row for row in record["results"] if (row["method"], row["split"]) == ("mvrag", "unseen")]
    caveats = []
    if without := sum(not row["references"] for row in unseen):
        caveats.append(f"That leaves out {_counted(without, 'case')} with no references.")
    if own := len({row["case"] for row in unseen} & set(record["run"].get("from_views", []))):
        caveats.append(f"In {_counted(own, 'case')} the references are the object's own renders, not retrieved photos.")
    return _against_control(record, "retrieval", "text_only", "the text alone", " ".join(caveats))


def _training(record: Facts) -> VerdictLine:
    if not record["run"]["training"]:
        evidence = "The checkpoint was given, so it is not known where it started, or whether it has seen these cases."
        return VerdictLine("training", "neutral", "Training was not tested.", evidence)
    return _against_control(record, "training", UNTUNED, "the untuned model")


def _quality(record: Facts) -> list[VerdictLine]:
    metric, column = _deciding(record)
    if not (ahead := unbeaten(gains(record["results"], metric))):
        return []
    evidence = f"By its mean {column.label} on the unseen cases, the model does not beat {', '.join(ahead)}."
    return [VerdictLine("quality", "bad", "The quality check failed.", evidence)]


def _earlier(record: Facts) -> list[VerdictLine]:
    if not (earlier := record["earlier"]):
        return []
    metric, column = _deciding(record)
    rival, shared = run_title(earlier), shared_scores(record, earlier)
    if not (pairs := {case: pair for name in with_counterpart(metric) for case, pair in shared.get(name, {}).items()}):
        return []
    contrast = Contrast("earlier", rival, column, pairs)
    sign = direction(list(contrast.gains.values()))
    claims = {1: f"This run beats {rival}.", -1: f"This run is worse than {rival}."}
    claim = claims.get(sign, f"It is not clear whether this run beats {rival}.")
    changes = [
        f"{name} went from {shown_value(then)} to {shown_value(now)}"
        for name, (then, now) in differing_settings(record, earlier).items()
    ]
    if len(changes) > SHOWN_SETTINGS:
        changes = [f"{len(changes)} settings differ"]
    evidence = contrast.evidence() + (f" {'; '.join(changes)}." if changes else "")
    return [VerdictLine("earlier", TONES[sign], claim, evidence, contrast)]


def promotion(record: Facts) -> VerdictLine:
    if standing := record.get("promotion"):
        reason = standing["verdict"].removeprefix("Promoted: ").removeprefix("Refused: ")
        return VerdictLine("promotion", *_STANDINGS[standing["state"]], reason)
    if not record["run"]["training"]:
        reason = "A given checkpoint does not compete."
    elif record.get("name"):
        reason = f"An experiment does not compete. `mvrag promote {record['name']}` makes it serve."
    else:
        reason = "No decision on it is recorded. The asset `promoted_model` makes one, after the report."
    return VerdictLine("promotion", "neutral", "The model has not been promoted.", reason)


def _dropped(record: Facts) -> VerdictLine:
    parts = []
    for stage in record["funnel"]:
        if count := len(stage["dropped"]):
            parts.append(f"{count:,} of {count + stage['kept']:,} {_ROWS[stage['asset']]}")
    evidence = f"{'; '.join(parts)}." if parts else ""
    if any(stage.get("skipped") for stage in record["funnel"]):
        evidence += " Files of types that are not read were skipped."
    claim = "Some data was dropped." if evidence else "Nothing was dropped."
    return VerdictLine("dropped", "neutral", claim, evidence.strip())


def verdict(record: Facts) -> list[VerdictLine]:
    """A failed quality check comes first, since it puts any gain in doubt."""
    tested = [*_quality(record), _retrieval(record), _training(record), *_earlier(record)]
    return [*tested, promotion(record), _dropped(record)]
