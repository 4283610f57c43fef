"""A table's main column as a figure, with its intervals."""

import base64
import io
from collections.abc import Mapping
from typing import Any

from mvrag.evaluation.methods.names import TRIVIAL
from mvrag.evaluation.report.tables import Table
from mvrag.store import Facts

PLOTTED = ("dinov2", "dinov2_views", "fid")
AXES = {"reference_count": "references", "noise": "unrelated references", "alpha": "fixed α"}
# Users' names stay text, and the same table gives the same bytes.
_STYLE: Any = {"text.parse_math": False, "svg.hashsalt": "mvrag", "axes.spines.top": False, "axes.spines.right": False}


def _errors(cells: list[Facts]) -> list[list[float]]:
    return [[0 if one[end] is None else abs(one[end] - one["value"]) for one in cells] for end in ("low", "high")]


def _comparable(table: Table, metric: str) -> dict[str, Facts]:
    """A figure has no Δ, so it leaves out the means of other cases."""
    return {
        row.name: row.cells[metric] for row in table.rows if metric in row.cells and table.is_comparable(row, metric)
    }


def plots(table: Table, methods: Mapping[str, Facts]) -> list[Facts]:
    """Each has a `uri` and an `alt`: one of alignment, and one of fidelity where FID was computed."""
    if not any(row.name in methods for row in table.rows):
        return []
    metrics = [metric for metric in PLOTTED if metric in table.columns and len(_comparable(table, metric)) > 1]
    if "dinov2" in metrics and "dinov2_views" in metrics:
        metrics.remove("dinov2_views")
    return [_plot(table, metric, methods) for metric in metrics]


def _plot(table: Table, metric: str, methods: Mapping[str, Facts]) -> Facts:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    cells = _comparable(table, metric)
    swept = {name: cell for name, cell in cells.items() if methods[name]["value"] is not None}
    label, svg = table.columns[metric].label, io.BytesIO()
    with rc_context(_STYLE):
        figure = Figure((4.8, 2.9 if swept else 0.9 + 0.27 * len(cells)), layout="constrained")
        axes = figure.subplots()
        if swept:
            places, points = [methods[name]["value"] for name in swept], list(swept.values())
            axes.errorbar(places, [cell["value"] for cell in points], _errors(points), marker="o", capsize=3)
            levels = {name: cell for name, cell in cells.items() if name not in swept and name not in TRIVIAL}
            for index, (name, cell) in enumerate(levels.items(), 1):
                axes.axhline(cell["value"], color=f"C{index}", linestyle="--", linewidth=1, label=name)
            axes.set(xlabel=AXES[methods[next(iter(swept))]["group"]], ylabel=label, xticks=places)
            figure.legend(loc="outside upper center", ncols=2, frameon=False)
        else:
            points = list(cells.values())
            axes.errorbar([cell["value"] for cell in points], list(cells), xerr=_errors(points), fmt="o", capsize=3)
            axes.set(xlabel=label, ylim=(len(cells) - 0.5, -0.5))
            axes.grid(axis="x", alpha=0.3)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return {"uri": uri, "alt": f"{label} with 95% intervals, as in the table"}
