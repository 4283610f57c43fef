"""Our metrics: those of the paper's section 4, and DINOv2 against the true views."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mvrag.config import EvaluationSettings
from mvrag.evaluation.pictures import Picture, keys_of
from mvrag.evaluation.scoring.metric import Column, Metric, Sample
from mvrag.evaluation.scoring.networks import NETWORKS, REQUIRED, Networks
from mvrag.models.encoders import INCEPTION_FEATURES
from mvrag.models.files import TRANSFORMERS_FILES
from mvrag.store import Facts, Model
from mvrag.store.parts import Parts

RERENDERED = "_rerendered"
PHOTO_SCALE, TEXT_SCALE = 100, 250
# Identical pictures would score infinity, which no mean survives.
MAX_PSNR = 100.0


class OurMetric(Metric):
    """These share one stored item for each sample, and their networks' vectors."""

    network: str | None = None
    networks: Networks

    def models(self) -> Iterator[Model]:
        if self.network and (source := getattr(self.settings, setting := NETWORKS[self.network].setting)):
            optional = self.network != REQUIRED
            yield Model(f"evaluation.{setting}", str(source), optional, () if optional else TRANSFORMERS_FILES)

    def embeds(self, sample: Sample) -> tuple[list[Picture], list[str]]:
        """The pictures and texts whose vectors `score` reads."""
        return [*sample.views, *getattr(sample, str(self.against))] if self.network else [], []

    def cosines(self, sample: Sample, keys: list[str]) -> np.ndarray:
        vectors = self.networks.vectors[str(self.network)]
        return vectors.of(keys_of(sample.views)) @ vectors.of(keys).T


class _ToPhotos(OurMetric):
    against, meaning = "photos", "100 × cosine to the held-out photos, over all pairs"

    def score(self, sample: Sample) -> float:
        return PHOTO_SCALE * self.cosines(sample, keys_of(sample.photos)).mean()


class ClipToPhotos(_ToPhotos):
    label, network = "CLIP", "clip"


class DinoToPhotos(_ToPhotos):
    label, network = "DINOv2", "dinov2"


class InstanceToPhotos(_ToPhotos):
    label, network = "IR", "ir"


def frechet_distance(made: np.ndarray, real: np.ndarray) -> float:
    """FID from [pictures, width] Inception features."""
    import torch
    from torchmetrics.image.fid import FrechetInceptionDistance

    both = np.concatenate([made, real]).astype(np.float64)
    if len(both) < both.shape[1]:
        # A rotation into the space that the samples span keeps the distance, and spares a 2048² eigenproblem.
        both = np.asarray(np.linalg.qr(both.T, mode="r")).T
    given: Any = torch.nn.Identity()
    given.num_features = both.shape[1]
    metric = FrechetInceptionDistance(feature=given)
    metric.update(torch.from_numpy(both[: len(made)]), real=False)
    metric.update(torch.from_numpy(both[len(made) :]), real=True)
    return max(0.0, float(metric.compute()))


class SetMetric(OurMetric):
    """Scores a method's views of all cases together."""

    against, network = "photos", "inception"

    def score(self, sample: Sample) -> None:
        return None

    @staticmethod
    def score_set(views: np.ndarray, photos: np.ndarray) -> float | None:
        raise NotImplementedError


class FrechetDistance(SetMetric):
    label, meaning, higher_is_better = "FID", "distance of all views from all held-out photos", False

    @staticmethod
    def score_set(views: np.ndarray, photos: np.ndarray) -> float | None:
        made, real = views[:, :INCEPTION_FEATURES], photos[:, :INCEPTION_FEATURES]
        return frechet_distance(made, real) if len(real) > 1 else None


class InceptionScore(SetMetric):
    label, meaning = "IS", "Inception Score of all views, in 10 splits"

    @staticmethod
    def score_set(views: np.ndarray, photos: np.ndarray) -> float:
        import torch
        from torchmetrics.image import inception

        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            # It shuffles the pictures into splits.
            torch.default_generator.manual_seed(0)
            metric = inception.InceptionScore(feature=torch.nn.Identity())
            metric.update(torch.from_numpy(views[:, INCEPTION_FEATURES:]).double())
            return float(metric.compute()[0])


class PSNR(OurMetric):
    label, meaning, against = "PSNR", "against the true views, in dB", "true_views"

    def score(self, sample: Sample) -> float:
        from torchmetrics.functional.image import peak_signal_noise_ratio

        return min(MAX_PSNR, float(peak_signal_noise_ratio(*sample.pixels, data_range=1.0)))


class SSIM(OurMetric):
    label, meaning, against, digits = "SSIM", "against the true views", "true_views", 3

    def score(self, sample: Sample) -> Any:
        from torchmetrics.functional.image import structural_similarity_index_measure

        return structural_similarity_index_measure(*sample.pixels, data_range=1.0)


class PerceptualDistance(OurMetric):
    label, meaning, against, digits = "LPIPS", "against the true views, with AlexNet", "true_views", 3
    network, higher_is_better = "lpips", False

    def embeds(self, sample: Sample) -> tuple[list[Picture], list[str]]:
        return [], []

    def score(self, sample: Sample) -> float:
        return self.networks.encoders["lpips"].distance(*sample.pixels)


class DinoToViews(OurMetric):
    label, meaning, against, network = "DINOv2 to true views", "100 × cosine, view by view", "true_views", "dinov2"

    def score(self, sample: Sample) -> float:
        return PHOTO_SCALE * self.cosines(sample, keys_of(sample.true_views)).diagonal().mean()


class ClipToText(OurMetric):
    label, meaning, network = "CLIP text", "250 × cosine to the prompt, at least 0", "clip"

    def embeds(self, sample: Sample) -> tuple[list[Picture], list[str]]:
        return sample.views, [sample.prompt]

    def score(self, sample: Sample) -> float:
        return TEXT_SCALE * self.cosines(sample, [sample.prompt]).clip(min=0).mean()


class SiglipToText(ClipToText):
    label, network = "SigLIP text", "siglip"


OUR_METRICS: dict[str, type[OurMetric]] = {
    "clip": ClipToPhotos,
    "dinov2": DinoToPhotos,
    "ir": InstanceToPhotos,
    "fid": FrechetDistance,
    "is": InceptionScore,
    "psnr": PSNR,
    "ssim": SSIM,
    "lpips": PerceptualDistance,
    "dinov2_views": DinoToViews,
    "clip_text": ClipToText,
    "siglip_text": SiglipToText,
}
METRICS = Parts[Metric]("evaluation.metrics", OUR_METRICS, Metric)
_ALL = {name: Column.of(kind, kind.network) for name, kind in OUR_METRICS.items()}
ON_VIEWS = {name: one for name, one in _ALL.items() if OUR_METRICS[name].against == "photos"}
TO_PHOTOS = ON_VIEWS | {
    name + RERENDERED: one._replace(label=f"{one.label} re-rendered", meaning="the same for the 18 novel views")
    for name, one in ON_VIEWS.items()
}
TO_TRUE_VIEWS = {name: one for name, one in _ALL.items() if name not in ON_VIEWS}
TO_TRUE_SHAPE = {
    "f_score": Column("F-score", "of the reconstruction's outer surface, within 2% of the true mesh's size", digits=3),
    "chamfer": Column("Chamfer", "mean distance between the two, as a share of that size", None, 4, False),
}


def our_metrics(settings: EvaluationSettings) -> dict[str, OurMetric]:
    """Those that need no further network, and those that are asked for."""
    return {
        name: kind(settings)
        for name, kind in OUR_METRICS.items()
        if kind.network in (None, REQUIRED) or settings.runs("metrics") or name in settings.metrics
    }


def own_metrics(settings: EvaluationSettings) -> dict[str, Metric]:
    return {name: METRICS.named(name)(settings) for name in settings.metrics if name not in OUR_METRICS}


def columns(own: Mapping[str, Facts]) -> dict[str, Column]:
    """From a summary or a report's record, so that showing a user's metric does not run it."""
    return TO_PHOTOS | TO_TRUE_VIEWS | TO_TRUE_SHAPE | {name: Column(**one) for name, one in own.items()}
