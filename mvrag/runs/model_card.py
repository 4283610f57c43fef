"""The README.md of an exported model: its base, data, licences, credits and scores."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from huggingface_hub import ModelCardData

from mvrag.common import one_line
from mvrag.config.uses import shown_value
from mvrag.evaluation.report.tables import Table, Tables
from mvrag.evaluation.report.verdict import verdict
from mvrag.sources.licences import licence_name
from mvrag.store import Checkpoint, Facts, Item
from mvrag.store.promoted import CREDITS
from mvrag_model import BUNDLED
from mvrag_model.sources import HUB_NAME

SHOWN_AUTHORS, SHOWN_LICENCES = 20, 20
_TERMS = {"nc": "forbid commercial use", "sa": "ask that adaptations keep their licence", "nd": "forbid adaptations"}
_ROLES = {"base": "Base", "base_adapter": "The adapter's start and image encoder", "image_encoder": "Image encoder"}
_USAGE = """\
With mvrag installed, where `MODEL` is this folder or its id on the hub:

```
mvrag generate "a prompt" --image photo.jpg --model MODEL
```

```python
from mvrag import load_image
from mvrag_model import MVRAGPipeline

pipe = MVRAGPipeline.from_pretrained("MODEL", device="auto")
views = pipe("a prompt", [load_image("photo.jpg")]).images
```"""


def _text(value: object) -> str:
    """Authors, licences and the names of methods are other people's text, and never markup."""
    return re.sub(r"([\\`*_\[\]<>|&~$!@]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", one_line(value))


def _table(heading: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [" | ".join(map(_text, row)) for row in (heading, *rows)]
    return "\n".join(f"| {line} |" for line in [lines[0], " | ".join(["---"] * len(heading)), *lines[1:]])


def _base(bases: Facts, training: Facts) -> Iterator[str]:
    yield "## Base"
    if not bases:
        yield "It was trained on a checkpoint that is not on the hub, so this folder holds the whole pipeline."
        yield f"That checkpoint's digest is `{training.get('base_revision', 'unknown')}`."
        return
    yield "This folder holds the Resampler and the retrieval keys and values. Loading it fetches the rest."
    yield _table(["Part", "Model"], ([_ROLES[role], name] for role, name in bases.items()))
    if bases["base"] in BUNDLED:
        yield "That base ships with mvrag, under the Apache 2.0 licence."


def _data(training: Facts, record: Facts | None) -> Iterator[str]:
    data, settings = training["data"], record["run"].get("settings", {}) if record else {}
    yield "## Data and training"
    objects, photos = (
        "" if name in (None, "corpus") else f" from {_text(name)}"
        for name in map(settings.get, ("objects.dataset", "classes.dataset"))
    )
    classes = f"{data['photos']:,} photos in {data['classes']:,} classes{photos}"
    yield f"Its training data were {data['objects']:,} 3D objects{objects}, and {classes}."
    if settings.get("classes.dataset") == "imagenet":
        yield "ImageNet's terms allow only non-commercial research and education."
    yield f"These are the weights of step {training['step']:,}, with these settings:"
    yield _table(["Setting", "Value"], ([name, shown_value(value)] for name, value in training["settings"].items()))


def _licences(credits: Sequence[Facts]) -> Iterator[str]:
    counted = Counter((licence_name(row["licence"]), row["kind"]) for row in credits)
    totals = Counter(licence_name(row["licence"]) for row in credits)
    yield "## Licences and credits"
    yield "The base model keeps its own licence. The training items have these, as their sources state them:"
    rows = ([name, counted[name, "object"], counted[name, "photo"]] for name, _ in totals.most_common(SHOWN_LICENCES))
    yield _table(["Licence", "Objects", "Photos"], rows)
    if (more := len(totals) - SHOWN_LICENCES) > 0:
        yield f"{more:,} rarer licences are not shown."
    for term, meaning in _TERMS.items():
        if count := sum(count for name, count in totals.items() if name.startswith("by-") and term in name.split("-")):
            yield f"The licences of {count:,} of them {meaning}."
    authors = Counter(row["author"] for row in credits if row["author"])
    if authors:
        named = "; ".join(f"{_text(name[:100])} ({count:,})" for name, count in authors.most_common(SHOWN_AUTHORS))
        rest = len(authors) - SHOWN_AUTHORS
        yield f"Authors, with their numbers of items: {named}" + (f"; and {rest:,} more." if rest > 0 else ".")
    yield f"[{CREDITS}]({CREDITS}) has the title, author, licence and address of each item, where they are known."


def _cell(cell: Facts | None, digits: int) -> str:
    if not cell:
        return ""
    interval = "" if cell["low"] is None else f"{cell['low']:.{digits}f} to {cell['high']:.{digits}f}, "
    return f"{cell['value']:.{digits}f} ({interval}n = {cell['n']})"


def _score_table(table: Table) -> Iterator[str]:
    rows = [row for row in table.rows if row.cells]
    shown = {name: one for name, one in table.columns.items() if any(name in row.cells for row in rows)}
    if shown:
        yield f"### {_text(re.sub(r'^Table \d+: (.)', lambda found: found[1].upper(), table.title))}"
        heading = [f"{one.label} {'↑' if one.higher_is_better else '↓'}" for one in shown.values()]
        cells = ([row.name, *(_cell(row.cells.get(name), one.digits) for name, one in shown.items())] for row in rows)
        yield _table(["Method", *heading], cells)


def _scores(record: Facts | None) -> Iterator[str]:
    yield "## Scores"
    if not record:
        yield "This model was not evaluated."
        return
    findings = (one for one in verdict(record) if one.id in ("quality", "retrieval", "training"))
    yield "\n".join(f"- {_text(finding)}" for finding in findings)
    benchmark = record["run"]["benchmark"]
    if "revision" in benchmark or benchmark["is_ood_eval"]:
        cases = _text(benchmark["source"]) if "revision" in benchmark else "OOD-Eval"
    else:
        # The source of a given one is the name of a folder.
        cases = "a benchmark that is not public" if "drawn_with" not in benchmark else "a held-out share of its data"
    yield (
        f"The unseen concepts come from {cases}. `mvrag` is this model, and `untuned` is the checkpoint that it "
        "started from. Each mean has its 95% interval and its number of cases."
    )
    for table in Tables(record).main():
        yield from _score_table(table)


def model_card(
    model: Item[Checkpoint], bases: Facts, training: Facts, credits: Sequence[Facts], record: Facts | None
) -> str:
    """`bases` is empty for a whole pipeline. `training` is the adapter's record, and `record` its report's."""
    on_hub = [found[1] for found in map(HUB_NAME.fullmatch, bases.values()) if found]
    header = ModelCardData(
        base_model=list(dict.fromkeys(on_hub)) or None,
        library_name="mvrag",
        pipeline_tag="text-to-3d",
        tags=["mv-rag", "multiview-diffusion", "arxiv:2508.16577"],
    )
    parts = [
        f"---\n{header.to_yaml()}\n---",
        "# An MV-RAG model",
        "It makes four views of an object from its name and a few photos of it "
        "([MV-RAG: Retrieval Augmented Multiview Diffusion](https://arxiv.org/abs/2508.16577)).",
    ]
    if model.facts.get("toy"):
        parts.append("**This is a toy-sized model for demonstrations. It draws only simple objects, at a small size.**")
    parts += [_USAGE, *_scores(record), *_base(bases, training), *_data(training, record), *_licences(credits)]
    return "\n\n".join(parts) + "\n"
