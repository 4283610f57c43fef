"""From held-out concepts to the report, and to the promoted model."""

from functools import partial

from mvrag.runs import previews
from mvrag.store import Manifest

from .project import Project
from .stage import stage

GROUP = "evaluation"


@stage("held_out", after=["renders"])
def benchmark(project: Project, corpus: Manifest) -> Manifest:
    """The prompts to evaluate, with the photos and true views to score against. They are never trained on."""
    from mvrag.benchmark.cases import choose_cases
    from mvrag.store.cache import if_materialized

    return choose_cases(project.store, project.config, if_materialized(project.store, "renders"), corpus)


@stage(GROUP, kinds=["pytorch"], after=["training_run"], accelerated=True, may_be_empty=True)
def ablation_runs(project: Project) -> Manifest:
    """With the `training` study: the training run again without 2D mode, without 3D mode, and without augmentation."""
    from mvrag.evaluation.methods.ablations import train_ablations

    return train_ablations(project.store, project.config, project.read)


@stage(
    GROUP,
    kinds=["pytorch"],
    after=["training_run", "ablation_runs", "bm25_index", "benchmark"],
    preview=partial(previews.stored_pictures, pattern="view_*.png"),
    accelerated=True,
)
def generations(project: Project) -> Manifest:
    """Four views of each benchmark prompt, with and without retrieval, beside controls, baselines and ablations."""
    from mvrag.evaluation.methods.stage import Generations

    return Generations(project.store, project.config, project.read).compare()


@stage(
    GROUP,
    preview=partial(previews.stored_pictures, pattern="novel/view_?.png"),
    accelerated=True,
    may_be_empty=True,
)
def reconstructions(project: Project, generations: Manifest) -> Manifest:
    """A textured mesh, Gaussians, a turntable and 18 novel views from each set of generated views."""
    from mvrag.evaluation.scoring.reconstructions import reconstruct_cases

    return reconstruct_cases(project.store, project.config, generations, project.read("benchmark"))


@stage(GROUP, kinds=["pytorch"], accelerated=True)
def eval_scores(project: Project, generations: Manifest, reconstructions: Manifest) -> Manifest:
    """Each generation's scores against the held-out photos, the true views and the prompt."""
    from mvrag.evaluation.scoring.stage import score_generations

    return score_generations(project.store, project.config, project.read("benchmark"), generations, reconstructions)


@stage(GROUP, kinds=["lucene"], accelerated=True, may_be_empty=True)
def retrieval_scores(project: Project, corpus: Manifest, benchmark: Manifest) -> Manifest:
    """With the `retrievers` and `clip_names` studies: precision@5, and how well CLIP knows the rare names."""
    from mvrag.evaluation.scoring.retrieval import score_retrieval

    return score_retrieval(project.store, project.config, corpus, benchmark)


@stage(GROUP, kinds=["html"], after=["eval_scores", "retrieval_scores"])
def eval_report(project: Project) -> Manifest:
    """The paper's tables with intervals, a gallery and the data funnel: reports/latest/index.html."""
    from mvrag.evaluation.report.stage import write_report

    return write_report(project.store, project.config)


@stage("release", after=["training_run", "eval_report"], accelerated=True)
def promoted_model(project: Project) -> Manifest:
    """The model that `mvrag generate` uses. A new one takes its place only by beating it on the unseen cases."""
    from mvrag.evaluation.checks.contest import promote_if_better

    return promote_if_better(project.store, project.config, project.read)
