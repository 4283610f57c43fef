"""The report's tables, from its record alone.

A cell has a `value`, an interval from `low` to `high`, its `n`, and the `cases` that it is of.
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mvrag.evaluation.intervals import bootstrap, jackknife, paired_difference
from mvrag.evaluation.methods.names import MAIN, compared_cases
from mvrag.evaluation.report.comparison import differing_settings, run_label, run_title, shared_scores
from mvrag.evaluation.report.ratings import QUESTIONS
from mvrag.evaluation.scoring.metric import Column
from mvrag.evaluation.scoring.metrics import ON_VIEWS, RERENDERED, TO_PHOTOS, TO_TRUE_SHAPE, TO_TRUE_VIEWS, columns
from mvrag.retrieval.stage import RETRIEVERS
from mvrag.store import Facts

ABLATED = ("psnr", "dinov2_views")
# Study → its title, and the splits that it runs on.
STUDIES = {
    "training": ("Table 5: training ablations", ("unseen",)),
    "reference_count": ("Figure 8: the number of references", ("unseen",)),
    "noise": ("Appendix A.2: noisy references", ("unseen",)),
    "variance": ("Appendix A.2: variance among the references", ("unseen",)),
    "alpha": ("Appendix A.2: fixed α against adaptive", ("unseen", "known")),
}
WIDEST = 6
ByMetric = dict[str, dict[str, float]]
"""Metric → case → score."""


def _published(table: Facts) -> dict[str, dict[str, float]]:
    metrics = table.pop("metrics")
    return {method: dict(zip(metrics, values, strict=True)) for method, values in table.items()}


_PAPER = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
PUBLISHED = {name: _published(table) for name, table in _PAPER.items()}


@dataclass
class Row:
    name: str
    about: str = ""
    cells: dict[str, Facts] = field(default_factory=dict)
    """A cell's `difference` is the row's paired difference from the table's first row."""
    published: dict[str, float] = field(default_factory=dict)
    not_run: str | None = None


@dataclass
class Table:
    id: str
    title: str
    columns: dict[str, Column] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    note: str = ""
    missing: dict[str, list[str]] = field(default_factory=dict)
    """Reason → the metrics that were not computed for it."""
    heading: str = "Method"

    def is_comparable(self, row: Row, metric: str) -> bool:
        """Whether its mean is of the same cases as the first in its column. If not, only Δ compares the two."""
        first = next(one.cells[metric] for one in self.rows if metric in one.cells)
        return self.heading == "Concepts" or row.cells[metric]["cases"] == first["cases"]

    def parts(self) -> list[Table]:
        """A table too wide for a page has its re-rendered columns apart."""
        later = {name: column for name, column in self.columns.items() if name.endswith(RERENDERED)}
        if not later or len(self.columns) <= WIDEST:
            return [self]
        first = {name: column for name, column in self.columns.items() if name not in later}
        rows = [row for row in self.rows if later.keys() & (row.cells.keys() | row.published.keys())]
        return [replace(self, columns=first), replace(self, columns=later, rows=rows)]


def _cells(scores: ByMetric, first: ByMetric | None) -> dict[str, Facts]:
    cells = {}
    for metric, by_case in scores.items():
        if by_case:
            difference = first and paired_difference(by_case, first.get(metric, {}))
            cases = sorted(by_case)
            cells[metric] = bootstrap([by_case[case] for case in cases]) | {"cases": cases, "difference": difference}
    return cells


def _set_cells(scores: Mapping[str, Facts], first: Mapping[str, Facts], by_case: ByMetric) -> dict[str, Facts]:
    cells = {}
    for metric, one in scores.items():
        other, difference = first.get(metric), None
        if other and other["against"] == one["against"]:
            without = np.subtract(one["without"], other["without"]).tolist()
            difference = jackknife(one["value"] - other["value"], without, one["n"])
        sample: Facts = {name: one[name] for name in ("views", "photos") if name in one}
        # DINOv2 is always computed, and of the same pictures.
        sample["cases"] = sorted(by_case["dinov2" + RERENDERED if metric.endswith(RERENDERED) else "dinov2"])
        cells[metric] = jackknife(one["value"], one["without"], one["n"]) | sample | {"difference": difference}
    return cells


def _side[Value](pairs: Mapping[str, tuple[Value, Value]], side: int) -> dict[str, Value]:
    return {name: pair[side] for name, pair in pairs.items()}


def _by_metric(scores: Mapping[str, Mapping[str, float]]) -> ByMetric:
    turned: ByMetric = defaultdict(dict)
    for case, found in scores.items():
        for metric, value in found.items():
            turned[metric][case] = value
    return turned


class Tables:
    def __init__(self, record: Facts) -> None:
        self.record, self.methods = record, record["methods"]
        self.own = record.get("own_metrics", {})
        self.columns = columns(self.own)
        self.results = {(row["method"], row["case"]): row for row in record["results"]}
        self.compared = {
            split: compared_cases(self.methods, (row for row in record["results"] if row["split"] == split))
            for split in ("unseen", "known")
        }

    def all(self) -> list[Table]:
        earlier = [self.earlier()] if self.record["earlier"] else []
        return [*self.main(), *earlier, *self._studies(), *self._others()]

    def main(self) -> Iterator[Table]:
        cases = self.record["cases"].values()
        if any(case["photos"] for case in cases if case["split"] == "unseen"):
            yield self._scores("unseen", "Table 1: unseen concepts, against held-out photos", MAIN, "unseen", TO_PHOTOS)
        if any(case["true_views"] for case in cases if case["split"] == "unseen"):
            title = "Unseen concepts, against their true views"
            yield self._scores("unseen_views", title, MAIN, "unseen", TO_TRUE_VIEWS | TO_TRUE_SHAPE)
        if self.own:
            yield self._scores("own", "Unseen concepts, by your own metrics", MAIN, "unseen", self.own)
        if not self.compared["known"][MAIN]:
            yield Table("known", "Table 3: known concepts", note="Not run: the benchmark has no known cases.")
            return
        metrics = *TO_TRUE_VIEWS, *TO_TRUE_SHAPE, "dinov2", *self.own
        known = self._scores("known", "Table 3: known concepts", MAIN, "known", metrics)
        if any(row.published for row in known.rows):
            known.note = "The paper does not name its 50 objects, so its values are of another sample."
        yield known

    def comparable(self) -> dict[str, dict[str, Facts]]:
        """Method → metric → cell, where that is of exactly the unseen cases on which our method has the metric."""
        found: dict[str, dict[str, Facts]] = {}
        ours = {metric: cell["cases"] for metric, cell in self.row(MAIN, "unseen", "mvrag").cells.items()}
        for group, methods in self.compared["unseen"].items():
            for name in (name for name in methods if self.methods[name]["group"] == group):
                cells = self.row(group, "unseen", name).cells
                if same := {metric: cell for metric, cell in cells.items() if cell["cases"] == ours.get(metric)}:
                    found[name] = same
        return found

    def _scores_of(self, group: str, split: str, name: str) -> ByMetric:
        cases = self.compared[split].get(group, {}).get(name, [])
        return _by_metric({case: self.results[name, case]["scores"] for case in cases})

    def row(self, group: str, split: str, name: str) -> Row:
        compared = name != "mvrag"
        ours = self._scores_of(group, split, "mvrag") if compared else None
        scores = self._scores_of(group, split, name)
        cells = _cells(scores, ours)
        sets = self.record["sets"].get(group, {}) if split == "unseen" else {}
        cells |= _set_cells(sets.get(name, {}), sets.get("mvrag", {}) if compared else {}, scores)
        return Row(name, self.methods[name]["about"], cells)

    def _scores(self, name: str, title: str, group: str, split: str, metrics: Iterable[str]) -> Table:
        rows = [self.row(group, split, method) for method in self.compared[split].get(group, {})]
        for method, one in self.methods.items():
            if one["group"] == group and one["not_run"]:
                rows.append(Row(method, one["about"], not_run=one["not_run"]))
        table = self._with_published(Table(name, title, rows=rows), name)
        for metric in metrics:
            reason = self.record["not_computed"].get(self.columns[metric].model)
            if not reason and metric.endswith(RERENDERED) and not self.record["run"]["reconstructor"]:
                reason = "No case was reconstructed."
            if reason and any(row.cells for row in rows):
                table.missing.setdefault(reason, []).append(self.columns[metric].label)
            if any(metric in row.cells or metric in row.published for row in table.rows):
                table.columns[metric] = self.columns[metric]
        return table

    def _with_published(self, table: Table, name: str) -> Table:
        published = PUBLISHED.get(name, {}) if self.record["run"]["benchmark"]["is_ood_eval"] else {}
        ours = {row.name: row for row in table.rows}
        for method, values in published.items():
            if method not in ours:
                table.rows.append(ours.setdefault(method, Row(method, "Only the published values")))
            ours[method].published = values
        return table

    def _studies(self) -> Iterator[Table]:
        for study, (title, splits) in STUDIES.items():
            if not any(method["group"] == study for method in self.methods.values()):
                yield Table(study, title, note=_not_asked_for(study))
                continue
            to_photos = TO_PHOTOS if study == "training" else ON_VIEWS
            yield self._scores(study, title, study, "unseen", (*to_photos, *ABLATED, *self.own))
            if "known" in splits and study in self.compared["known"]:
                on_known = f"{title}, on known concepts"
                yield self._scores(f"{study}_known", on_known, study, "known", ("dinov2", *ABLATED))

    def earlier(self) -> Table:
        record, earlier = self.record, self.record["earlier"]
        shared, differing = shared_scores(record, earlier), differing_settings(record, earlier)
        title = f"Against {run_title(earlier)}"
        table = Table("earlier", title, {metric: self.columns[metric] for metric in shared}, heading="Run")
        if not shared:
            table.note = "The two runs share no unseen case that they scored in the same way."
            return table
        table.note = "Our method, in each column on the unseen cases that both runs scored in the same way."
        if not (earlier.get("settings") and "settings" in record["run"]):
            table.note += " The settings of one of the runs were not recorded."
        elif not differing:
            table.note += " No setting differs, so any change comes from the data or the software."
        then, now = ({metric: _side(pairs, side) for metric, pairs in shared.items()} for side in (0, 1))
        this = record["run"] | {"name": record.get("name")}
        table.rows = [
            Row("earlier", run_label(earlier, _side(differing, 0)), _cells(then, None)),
            Row("this run", run_label(this, _side(differing, 1)), _cells(now, then)),
        ]
        return table

    def _others(self) -> Iterator[Table]:
        yield self._clip_names()
        yield self._retrievers()
        yield self._time()
        if not self.record["ratings"]:
            note = "No ratings have been imported. `mvrag ratings export` makes the page for the raters."
            yield Table("ratings", "Tables 2 and 4: user study", note=note)
        for number, study in enumerate(self.record["ratings"], 1):
            table = ratings_table(study, f"ratings_{number}")
            if set(study["views"]) <= {row["views"] for row in self.record["results"]}:
                yield self._with_published(table, "ratings_against_clay" if "clay" in study["methods"] else "ratings")
            else:
                note = f"The raters saw other views than this run's, so these scores say nothing of it. {table.note}"
                yield replace(table, id=f"other_{table.id}", title="Ratings of another run", note=note)

    def _clip_names(self) -> Table:
        table = Table("clip_names", "Table 6: how well CLIP tells names from classes", heading="Concepts")
        study = self.record["retrieval"].get("clip_names")
        if not study or study["not_run"]:
            table.note = f"Not computed: {study['not_run']}" if study else _not_asked_for("clip_names")
            return table
        table.note = "250 × cosine between a concept's photos and its name or its class."
        parts = {"name": "to the name", "class": "to the class", "gap": "absolute difference"}
        for over in ("mean", "max"):
            table.columns |= {f"{over}_{part}": Column(f"{over.title()}, {text}") for part, text in parts.items()}
        for split in ("unseen", "known"):
            scores = {}
            for row in self.record["retrieval"]["rows"]:
                if "class" in row and self.record["cases"][row["case"]]["split"] == split:
                    values = [one for pair in (row["mean"], row["max"]) for one in (*pair, abs(pair[0] - pair[1]))]
                    scores[row["case"]] = dict(zip(table.columns, values, strict=True))
            table.rows += [Row(split, cells=_cells(_by_metric(scores), None))] if scores else []
        return table

    def _retrievers(self) -> Table:
        table = Table("retrievers", "Table 7: precision of the retrievers", heading="Retriever")
        if not (study := self.record["retrieval"].get("retrievers")):
            table.note = _not_asked_for("retrievers")
            return table
        table.columns = {"precision": Column("Precision@5", digits=3)}
        if "photos" in study:
            table.note = f"Among {study['photos']:,} photos, held-out ones included."
        if more := study.get("distractors"):
            table.note += f" {more:,} more captions have no photo, so only the searches of captions meet them."
        found = self.record["retrieval"]["rows"]
        about = study.get("own", {}) | {name: RETRIEVERS.named(name).about for name in RETRIEVERS.table}
        scores = {name: {r["case"]: r["precision"] for r in found if r.get("retriever") == name} for name in about}
        for name in reversed(about):
            cells = _cells({"precision": scores[name]}, None if name == "bm25" else {"precision": scores["bm25"]})
            table.rows.append(Row(name, about[name], cells, not_run=study["not_run"].get(name)))
        return self._with_published(table, "retrievers")

    def _time(self) -> Table:
        timed = [row for row in self.record["results"] if row["seconds"] is not None]
        timed = [row for row in timed if row["references"] or row["method"] == "text_only"]
        table = Table("time", "Table 8: time per prompt", {"seconds": Column("Seconds", higher_is_better=False)})
        devices = ", ".join(sorted({row["device"] for row in timed}))
        table.note = f"Medians on {devices}, without loading and retrieval. ImageDream's is for one reference."
        for name, method in self.methods.items():
            seconds = {row["case"]: row["seconds"] for row in timed if row["method"] == name}
            if seconds and method["group"] == MAIN and name != "wrong_references":
                cell = bootstrap(list(seconds.values()), np.median) | {"cases": sorted(seconds)}
                table.rows.append(Row(name, method["about"], {"seconds": cell}))
        return self._with_published(table, "time")


def _not_asked_for(study: str) -> str:
    return f"Not run. Add `{study}` to evaluation.studies."


def ratings_table(study: Facts, name: str = "ratings") -> Table:
    """Mean opinion scores. A rater counts once, since one person's ratings are not independent."""
    questions = {key: Column(key.title(), text) for key, text in QUESTIONS.items()}
    table = Table(name, "Tables 2 and 4: user study", questions)
    table.note = f"Mean opinion scores from 1 to 5, of {study['cases']} objects. n counts the raters."
    scores = {method: _by_metric(by_rater) for method, by_rater in study["methods"].items()}
    first = next(iter(scores.values()))
    table.rows = [Row(method, cells=_cells(one, None if one is first else first)) for method, one in scores.items()]
    for cell in (cell for row in table.rows for cell in row.cells.values()):
        cell["cases"] = study.get("objects", [])
    return table
