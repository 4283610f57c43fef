"""Who is promoted: in simulation, and with real models in the lab."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mvrag.common import MVRAGError
from mvrag.config import PromotionSettings
from mvrag.evaluation.checks import contest
from mvrag.evaluation.checks.contest import MIN_CASES, decide
from mvrag.evaluation.checks.exposure import trained_cases
from mvrag.store import Item, Job, Manifest, Task
from mvrag.store.promoted import is_untuned, serving
from mvrag.training.promotion import promote_by_hand, roll_back
from mvrag.views import view_path
from mvrag_model import MVRAGPipeline
from tests.support.lab import EVALUATION, KNOWN, TRAINING, UNSEEN, draw_views, photo

# Each has a mean of zero. Small gains with rare large losses are what fools an interval.
NO_BETTER = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(3, n),
    "mostly ties": lambda rng, n: rng.choice([-1.0, 0, 0, 0, 1], n),
    "exponential losses": lambda rng, n: 1 - rng.exponential(size=n),
    "lognormal losses": lambda rng, n: np.exp(0.5) - rng.lognormal(size=n),
    "one case in ten fails": lambda rng, n: rng.normal(0.5, 1, n) - 5 * (rng.random(n) < 0.1),
}


def promoted_share(draw, cases, trials, **settings):
    rng, settings = np.random.default_rng(cases), PromotionSettings(**settings)
    return np.mean([decide(settings, [(gain, 0) for gain in draw(rng, cases)]).wins for _ in range(trials)])


@pytest.mark.parametrize("name", NO_BETTER)
def test_a_candidate_that_is_no_better_is_promoted_at_most_one_time_in_twenty(name):
    for cases in (0, 1, 2, 5, 8, 12, 26, 60):
        assert promoted_share(NO_BETTER[name], cases, 400) <= 0.05, cases


def test_a_real_gain_is_promoted_unless_it_is_below_the_least_that_is_asked():
    def better(rng, n):
        return rng.normal(1, 1, n)

    assert promoted_share(better, 26, 200) > 0.9
    assert promoted_share(better, 26, 200, min_gain=1) <= 0.05


def test_a_refusal_says_all_that_was_missing():
    clear = [(10 + index / 10, 5) for index in range(MIN_CASES)]
    assert decide(PromotionSettings(), clear).wins
    assert not decide(PromotionSettings(), [(5, 5)] * 30).wins
    failing = decide(PromotionSettings(), clear, controls=["flat_grey"])
    assert not failing.wins and "quality check, as it does not beat flat_grey" in failing.text
    few = decide(PromotionSettings(), clear[:3], controls=["text_only"])
    assert not few.wins and "8 cases to tell a gain from luck, and 3 count" in few.text and "text_only" in few.text


def generated(mvrag, lab):
    folder = mvrag("generate", KNOWN[0], "--workdir", lab.root / "work", "--steps", 1, "--alpha", 0.5).strip()
    return json.loads(Path(folder, "record.json").read_bytes())


def test_a_ruined_first_model_is_refused_and_serves_only_when_promoted_by_hand(lab, mvrag, monkeypatch):
    monkeypatch.setattr(contest, "MIN_CASES", len(UNSEEN))
    settings = {"training.learning_rate": 0.3, "promotion.min_gain": -1e9}
    lab.run(["training_run", "promoted_model"], **settings)
    facts = lab.read("promoted_model").facts
    assert not facts["promoted"] and "fails the quality check" in facts["verdict"]
    assert generated(mvrag, lab)["model"] == lab.settings["base_model.checkpoint"]
    folder = mvrag("promote", "--workdir", lab.root / "work").strip()
    assert generated(mvrag, lab)["model"] == folder and lab.read("training_run").items[0].key in folder
    mvrag("rollback", "--workdir", lab.root / "work")
    assert is_untuned(serving(lab.store().workspace))


def test_the_untuned_model_has_its_own_adapter_in_the_report_and_when_it_serves(lab, mvrag, tmp_path):
    def views(method):
        rows = (row for row in lab.read("generations").items if row.facts["method"] == method)
        return {row.facts["case"]: view_path(lab.store().folder(row), 0).read_bytes() for row in rows}

    before, trained = views("untuned"), views("mvrag")
    donor = shutil.copytree(lab.store().folder(lab.read("training_run").items[0]) / "model", tmp_path / "donor")
    record = json.loads((donor / "adapter.json").read_bytes())
    (donor / "adapter.json").write_text(json.dumps(record | {"base": lab.settings["base_model.checkpoint"]}))
    lab.run(["base_model", "generations"], **{"base_model.adapter": str(donor)})
    assert before != views("untuned") == trained
    assert generated(mvrag, lab)["adapter"] == str(donor)


def test_a_base_without_an_adapter_is_compared_and_serves_from_the_text_alone(lab, mvrag, tmp_path):
    pipeline = MVRAGPipeline.from_pretrained(lab.settings["base_model.checkpoint"])
    parts = pipeline.components | {"resampler": None, "image_encoder": None, "feature_extractor": None}
    parts["unet"] = type(pipeline.unet).from_config(pipeline.unet.config, retrieval=False)
    MVRAGPipeline(**{**{k: v for k, v in pipeline.config.items() if k[0] != "_"}, **parts}).save_pretrained(
        tmp_path / "text"
    )
    lab.run(["base_model", *EVALUATION, "promoted_model"], **{"base_model.checkpoint": str(tmp_path / "text")})
    scores = json.loads((lab.report / "scores.json").read_bytes())
    assert scores["untuned"] == scores["text_only"]
    assert generated(mvrag, lab)["references"] == []


def test_cases_that_the_promoted_model_trained_on_do_not_count_under_any_name(lab, mvrag):
    mvrag("promote", "--workdir", lab.root / "work")
    shutil.move(lab.root / "photos/zorbal_mug", lab.root / "benchmark/another name")
    (lab.root / "benchmark" / KNOWN[1]).mkdir()
    for index in range(2):
        photo(KNOWN[1], 10 + index).save(lab.root / "benchmark" / KNOWN[1] / f"{index}.png")
    # With these, the benchmark itself would refuse both cases.
    for record in ("benchmark", "store/class_shards", "store/multiview_shards"):
        shutil.rmtree(lab.root / "work" / record)
    lab.run([*TRAINING, "promoted_model"])
    verdict = lab.read("promoted_model").facts["verdict"]
    assert "for the promoted model, on 3 cases" in verdict and "trained on them: 2." in verdict


def test_credits_without_concepts_tell_by_their_titles_and_folders(tmp_path):
    rows = [{"id": "a.glb", "title": "A red Mug"}, {"id": "blue_vase/0.png", "title": "my holiday"}]
    (tmp_path / "credits.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    facts = {"photos": [], "pool": None, "object_content": None}
    cases = [Item(name, "", "reused", facts | {"caption": name}) for name in ("red mug", "blue vase", "green jug")]
    assert trained_cases(tmp_path, cases) == {"red mug", "blue vase"}


def test_a_held_out_object_without_photos_is_given_its_unscored_views_and_counts(lab):
    def draw(name, out):
        draw_views(out, name)
        shutil.copy(view_path(out, 0), view_path(out, 4))
        for index in (5, 6):
            photo(name, index).save(view_path(out, index))
        return {"caption": name, "content": name, "views": 7}

    store = lab.store()
    [render] = store.map(Task("renders", draw), [Job("wug", "wug", "wug")])
    benchmark = lab.read("benchmark")
    facts = {"caption": "wug", "split": "unseen", "photos": [], "pool": None, "true_views": render.key}
    case = Item("wug", "wug", "reused", benchmark.items[0].facts | facts)
    store.workspace.write_manifest("benchmark", Manifest([*benchmark.rows, case], benchmark.facts))
    lab.run([*EVALUATION[1:], "promoted_model"])
    given = {row.id: [one["file"] for one in row.facts["references"]] for row in lab.read("generations").items}
    assert given["mvrag: wug"] == given["untuned: wug"] == [f"store/{render.key}/view_{n}.png" for n in (5, 6)]
    assert "on 4 cases" in lab.read("promoted_model").facts["verdict"]


def test_results_are_not_combined_with_a_benchmark_or_model_that_has_changed_since(lab):
    shutil.rmtree(next((lab.root / "benchmark").glob("Citro*")))
    lab.run(["benchmark"])
    for asset in ("reconstructions", "eval_scores", "eval_report"):
        with pytest.raises(MVRAGError, match=r"generations is out of date, as benchmark has changed.*`evaluate` job"):
            lab.run([asset])
    lab.run(["generations"])
    with pytest.raises(MVRAGError, match="eval_scores is out of date"):
        lab.run(["eval_report"])
    lab.run(["eval_scores", "eval_report"])
    assert lab.cells()["unseen", "mvrag", "dinov2"]["n"] == 2
    lab.run(["training_run"], **{"training.seed": 1})
    with pytest.raises(MVRAGError, match="generations is out of date, as training_run has changed"):
        lab.run(["eval_report"])


def test_a_promoted_model_on_a_base_from_scratch_loads_without_the_cache(lab):
    scratch = {"base_model.checkpoint": None, "base_model.scratch": {"steps": 2, "batch_size": 2}}
    lab.run(["base_model", "training_run"], **scratch)
    folder = promote_by_hand(lab.store().workspace)
    shutil.rmtree(lab.store().workspace.store)
    assert MVRAGPipeline.from_pretrained(folder).resampler is not None
    assert MVRAGPipeline.from_pretrained(roll_back(lab.store().workspace)).resampler is not None
