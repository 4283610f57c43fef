"""Checkpoints in the store's layout, with a word for weights, for the tests of who keeps and serves them."""

import json
import os

from mvrag.store import Manifest, Task
from mvrag.store.promoted import serving
from mvrag.store.workspace import model_source
from mvrag.training.promotion import Decision, promote


def _stored(store, stage, word, base):
    def write(_, out):
        (out / "model").mkdir()
        (out / "model/adapter.safetensors").write_text(word)
        (out / "model/adapter.json").write_text(json.dumps({"base": base(out / "model")}))
        (out / "losses.png").write_text("a plot")
        return {}

    item = store.one(Task(stage, write), word, name="model")
    return item.with_facts({"model": f"workdir:store/{item.key}/model"})


def start(store, from_scratch=False):
    base = _stored(store, "base_model", "scratch", lambda _: "")
    base = base if from_scratch else base.with_facts({"model": "starter"})
    store.workspace.write_manifest("base_model", Manifest([base]))
    return base


def train(store, word):
    [base] = store.read("base_model").items
    source = model_source(store.workspace, base)
    run = _stored(
        store, "training_run", word, lambda at: source if source == "starter" else os.path.relpath(source, at)
    )
    run = run.with_facts({"base": base.key})
    store.workspace.write_manifest("training_run", Manifest([run]))
    return run


def offer(store, candidate, wins=True):
    result = promote(store.workspace, candidate, lambda _: Decision(wins, "Judged."))
    store.workspace.write_manifest("promoted_model", result)
    return result


def served(store):
    """The words of the model that serves, and of each that it builds on."""
    source, words = model_source(store.workspace, serving(store.workspace)), []
    while source not in ("starter", ""):
        folder = store.workspace.root / source
        words.append((folder / "adapter.safetensors").read_text())
        source = json.loads((folder / "adapter.json").read_bytes())["base"]
        source = str(folder / source) if source.startswith(".") else source
    return " on ".join(words) or source
