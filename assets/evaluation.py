"""From held-out concepts to the report, and to the promoted model."""

from functools import partial

from mvrag.config import Config
from mvrag.runs import previews
from mvrag.runs.steps import Stage

from .model import TRAINING_DATA
from .stage import stage

GROUP = "evaluation"
GENERATING = ["training_run", "base_model", "bm25_index", "benchmark"]
VARIED = ["training_run", "base_model", "aesthetic_subset", "benchmark", *TRAINING_DATA]
REPORTED = ["objects", "renders", "aesthetic_subset", "image_classes", "class_subset", "corpus", "benchmark"]
REPORTED += ["base_model", "training_run", "generations", "reconstructions", "eval_scores", "retrieval_scores"]


@stage("held_out", ["corpus", "renders"], networked=True)
def benchmark() -> Stage:
    """The prompts to evaluate, with the photos and true views to score against. They are never trained on."""
    from mvrag.benchmark.cases import benchmark_needs, choose_cases
    from mvrag.store.unchanged import unless_unchanged

    def outside(config: Config) -> tuple[()] | None:
        """Its manifests do not show a change in a given benchmark, or in classes that are not the corpus's."""
        given, classes = config.benchmark, config.classes
        return None if given.folder or given.dataset or classes.folder or classes.dataset != "corpus" else ()

    return Stage(unless_unchanged("benchmark", choose_cases, outside), benchmark_needs)


@stage(GROUP, VARIED, kinds=["pytorch"], accelerated=True, may_be_empty=True)
def ablation_runs() -> Stage:
    """With the `training` study: the training run again without 2D mode, without 3D mode, and without augmentation."""
    from mvrag.evaluation.methods.ablations import ablation_needs, train_ablations

    return Stage(train_ablations, ablation_needs)


@stage(GROUP, [*GENERATING, "ablation_runs", "renders"], kinds=["pytorch"], preview=previews.views, accelerated=True)
def generations() -> Stage:
    """Four views of each benchmark prompt, with and without retrieval, beside controls, baselines and ablations."""
    from mvrag.evaluation.methods.stage import generate_all, generation_needs

    return Stage(generate_all, generation_needs)


@stage(
    GROUP,
    ["generations", "benchmark", "objects"],
    preview=partial(previews.stored_pictures, pattern="novel/view_?.png"),
    accelerated=True,
    may_be_empty=True,
)
def reconstructions() -> Stage:
    """A textured mesh, Gaussians, a turntable and 18 novel views from each set of generated views."""
    from mvrag.evaluation.scoring.reconstructions import reconstruct_cases, reconstruction_needs

    return Stage(reconstruct_cases, reconstruction_needs)


@stage(GROUP, ["benchmark", "generations", "reconstructions"], kinds=["pytorch"], accelerated=True)
def eval_scores() -> Stage:
    """Each generation's scores against the held-out photos, the true views and the prompt."""
    from mvrag.evaluation.scoring.stage import score_all, scoring_needs

    return Stage(score_all, scoring_needs)


@stage(GROUP, ["corpus", "benchmark"], kinds=["lucene"], accelerated=True, may_be_empty=True)
def retrieval_scores() -> Stage:
    """With the `retrievers` and `clip_names` studies: precision@5, and how well CLIP knows the rare names."""
    from mvrag.evaluation.scoring.retrieval import retrieval_score_needs, score_retrieval

    return Stage(score_retrieval, retrieval_score_needs)


@stage(GROUP, REPORTED, kinds=["html"])
def eval_report() -> Stage:
    """The paper's tables with intervals, a gallery and the data funnel: reports/latest/index.html."""
    from mvrag.evaluation.report.stage import write_report

    return Stage(write_report)


@stage("release", [*GENERATING, "renders", "eval_report"], accelerated=True)
def promoted_model() -> Stage:
    """The model that `mvrag generate` uses. A new one takes its place only by clearly beating it on unseen cases."""
    from mvrag.evaluation.checks.contest import promote_if_better

    return Stage(promote_if_better)
