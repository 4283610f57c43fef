"""Refuses to combine results with a benchmark or a model other than the one that they were made from."""

from collections.abc import Mapping

from mvrag.common import MVRAGError
from mvrag.store import Manifest, Summary


def made_from(**upstream: Manifest) -> Summary:
    return {"made_from": {name: manifest.digest for name, manifest in upstream.items()}}


def require_fresh(**assets: Manifest) -> None:
    """Each of these that was made from another of them must have been made from it as it is now."""
    cases = {case.id for case in assets["benchmark"].items}
    for name, manifest in assets.items():
        sources: Mapping[str, str] = manifest.facts.get("made_from", {})
        changed = [source for source, known in sources.items() if source in assets and assets[source].digest != known]
        if name == "generations" and not cases.issuperset(row.facts["case"] for row in manifest.items):
            changed = ["benchmark"]
        if changed:
            remedy = "Launch the `evaluate` job, or run `mvrag run eval_report`: unchanged results are reused."
            raise MVRAGError(f"{name} is out of date, as {changed[0]} has changed since. {remedy}")
