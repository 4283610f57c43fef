"""The two kinds of run. Each lives in a folder, from which it resumes by itself."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from mvrag_model.errors import MVRAGError
from mvrag_model.files import replacing
from mvrag_model.memory import if_memory_runs_out, release
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.sources import model_revision, portable_name
from mvrag_model.training.batches import Modes
from mvrag_model.training.encodings import Encodings
from mvrag_model.training.loop import CHECKPOINT, CURVES, LOGS, MODEL, RECORD, SAMPLES, Loop, Progress
from mvrag_model.training.objective import Objective
from mvrag_model.training.pretraining import Pretraining
from mvrag_model.training.scratch import build_pipeline
from mvrag_model.training.settings import ScratchSettings, TrainingSettings
from mvrag_model.training.shards import TrainingData, index_shards
from mvrag_model.training.trainer import Trainer, make_accelerator, training_device
from mvrag_model.training.validation import split

JOB, RESULT = "job.json", "result.json"
INITIAL, ENCODINGS = "initial", "encodings"
TEMPORARIES = CHECKPOINT, INITIAL, ENCODINGS
# Those of `replacing`, of safetensors, and of the first release.
DRAFTS = "**/*.????????.tmp", "**/.tmp??????", "**/.partial-*", "model/.*.partial"
USUAL_FOV, USUAL_DISTANCE = 40.0, 2.0


@dataclass(frozen=True)
class TrainingResult:
    model: Path
    """A folder for `MVRAGPipeline.from_pretrained`."""
    losses: dict[str, list[tuple[int, float]]]
    """(step, loss) for each of the modes "3d" and "2d" that ran."""
    validation: list[tuple[int, float]]
    """(step, loss) on the validation split, from step 0. Empty if there is none."""
    best_step: int
    """The step that `model` is from: the one with the lowest validation loss, or else the last."""
    samples: Path
    """A PNG with a row for each of a few samples, of the validation split if any: references, views, targets."""
    curves: Path
    """A PNG of the losses."""
    logs: Path
    """For `tensorboard --logdir`."""
    steps_run: int
    """The steps that this call added: 0 for a finished folder."""


def train_adapter(
    base: str | Path,
    multiview_shards: Sequence[Path],
    class_shards: Sequence[Path],
    settings: TrainingSettings,
    folder: Path,
    *,
    adapter: str | Path | None = None,
    progress: Progress | None = None,
) -> TrainingResult:
    """Fine-tune the Resampler and the retrieval keys and values of `base`, or those taken from `adapter`."""
    return TrainingJob(Path(folder), multiview_shards, class_shards, settings, base, adapter).start(progress)


def train_base(
    multiview_shards: Sequence[Path],
    class_shards: Sequence[Path],
    settings: ScratchSettings,
    folder: Path,
    *,
    progress: Progress | None = None,
) -> TrainingResult:
    """Train a toy-sized model from nothing. Shards do not tell the renders' `fov` and `distance`, so set them."""
    settings = replace(settings, fov=settings.fov or USUAL_FOV, distance=settings.distance or USUAL_DISTANCE)
    return TrainingJob(Path(folder), multiview_shards, class_shards, settings).start(progress)


@dataclass(frozen=True)
class TrainingJob:
    folder: Path
    multiview_shards: Sequence[Path]
    class_shards: Sequence[Path]
    settings: TrainingSettings | ScratchSettings
    base: str | Path | None = None
    adapter: str | Path | None = None

    def start(self, progress: Progress | None) -> TrainingResult:
        data = index_shards(self.multiview_shards, self.class_shards)
        Modes.choose(data, self.settings)
        job = self._sized(data)
        job._claim_folder(data)
        finished = (self.folder / RESULT).exists()
        if not finished and self.settings.launch:
            job._launch()
        elif not finished:
            job.train(data, progress)
        stored = json.loads((self.folder / RESULT).read_bytes())
        return TrainingResult(
            model=self.folder / MODEL,
            losses={mode: [(step, loss) for step, loss in pairs] for mode, pairs in stored["losses"].items()},
            validation=[(step, loss) for step, loss in stored.get("validation", [])],
            best_step=stored.get("best_step", job.settings.steps),
            samples=self.folder / SAMPLES,
            curves=self.folder / CURVES,
            logs=self.folder / LOGS,
            steps_run=0 if finished else stored["steps_run"],
        )

    def _claim_folder(self, data: TrainingData) -> None:
        """Record what decides the result, and refuse to continue a run that differs."""
        sources = {"base_revision": self.base, "adapter_revision": self.adapter}
        revisions = {name: model_revision(source) for name, source in sources.items() if source is not None}
        text = json.dumps({"settings": self.settings.cache_key(), "data": data.summary(), **revisions}, indent=2)
        path = self.folder / RECORD
        if (self.folder / CHECKPOINT).exists() or (self.folder / RESULT).exists():
            old, new = ({**each.pop("settings"), **each} for each in map(json.loads, (path.read_text(), text)))
            if changed := sorted(name for name in old | new if old.get(name) != new.get(name)):
                raise MVRAGError(f"{self.folder} holds a run with other {', '.join(changed)}: use a new folder")
            return
        self._remove(*TEMPORARIES)
        with replacing(path) as draft:
            draft.write_text(text)

    def _launch(self) -> None:
        def name(source: str | Path | None) -> str | None:
            return None if source is None else portable_name(source, self.folder)

        job = {
            "multiview_shards": [name(Path(shard)) for shard in self.multiview_shards],
            "class_shards": [name(Path(shard)) for shard in self.class_shards],
            "settings": asdict(self.settings),
            "base": name(self.base),
            "adapter": name(self.adapter),
        }
        with replacing(self.folder / JOB) as draft:
            draft.write_text(json.dumps(job, indent=2))
        launcher = [sys.executable, "-m", "accelerate.commands.launch", *self.settings.launch]
        command = [*launcher, "-m", "mvrag_model.training", str(self.folder.resolve())]
        # Standard output is for data, so the launcher's goes to descriptor 2 as well.
        if status := subprocess.run(command, stdout=2).returncode:
            options = " ".join(self.settings.launch)
            raise MVRAGError(f"`accelerate launch {options}` ended with status {status}: see its output above")

    @classmethod
    def read(cls, folder: Path) -> "TrainingJob":
        def source(name: str | None) -> Any:
            return (folder / name).resolve() if name and name.startswith(".") else name

        try:
            job = json.loads((folder / JOB).read_bytes())
        except (OSError, ValueError) as error:
            raise MVRAGError(f"Cannot read {folder / JOB}: give the folder of a run that sets `launch`") from error
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in job["settings"].items()}
        settings = TrainingSettings(**values) if job["base"] else ScratchSettings(**values)
        multiview, classes = ([source(shard) for shard in job[key]] for key in ("multiview_shards", "class_shards"))
        return cls(folder, multiview, classes, settings, source(job["base"]), source(job["adapter"]))

    def train(self, data: TrainingData, progress: Progress | None) -> None:
        """Runs in every process."""
        remedy = "lower training.micro_batch_size (down to 1), or set training.gradient_checkpointing=true"
        with if_memory_runs_out("training", remedy):
            self._train(data, progress)
        if training_device().type != "cpu":
            release()

    def _train(self, data: TrainingData, progress: Progress | None) -> None:
        settings, folder = self.settings, self.folder
        accelerator = make_accelerator(settings, folder, isinstance(settings, ScratchSettings))
        if accelerator.is_main_process:
            self._remove(*DRAFTS)
        # Nobody writes before this, so every draft was that of a killed run.
        accelerator.wait_for_everyone()
        objective = self._objective(data, accelerator)
        trainer, (training, aside) = Trainer(objective, accelerator), self._split(data)
        batches, pixels = objective.pixel_batches(training, Modes.choose(training, settings))
        if isinstance(settings, TrainingSettings) and settings.cache_encodings:
            encodings = Encodings.of(data, folder / ENCODINGS)
            encodings.fill(objective.pipe, pixels, accelerator.process_index, accelerator.num_processes)
            accelerator.wait_for_everyone()
            batches = replace(batches, source=encodings, fresh=False)

        result = Loop(trainer, batches, aside, folder, self.base).run(progress)
        if accelerator.is_main_process:
            with replacing(folder / RESULT) as draft:
                draft.write_text(json.dumps(result))
            self._remove(*TEMPORARIES)
        accelerator.wait_for_everyone()

    def _split(self, data: TrainingData) -> tuple[TrainingData, TrainingData]:
        return split(data, self.settings.validation_share if isinstance(self.settings, TrainingSettings) else 0)

    def _sized(self, data: TrainingData) -> "TrainingJob":
        if not isinstance(self.settings, TrainingSettings):
            return self
        counts = self._split(data)[0].summary()
        steps = self.settings.steps_for(counts["objects"], counts["photos"])
        return replace(self, settings=replace(self.settings, steps=steps))

    def _objective(self, data: TrainingData, accelerator: Accelerator) -> Objective:
        if isinstance(self.settings, TrainingSettings):
            assert self.base is not None
            pipe = MVRAGPipeline.from_pretrained(self.base, adapter=self.adapter, dtype=torch.float32)
            return Objective(pipe, self.settings, self.settings.text_weight, self.settings.resampler_rate)
        # Kept on disk, because a second fit of the autoencoder could turn its axes under the trained U-Net.
        initial = self.folder / INITIAL
        if accelerator.is_main_process and not initial.exists():
            with replacing(initial) as draft:
                build_pipeline(data, self.settings).save_pretrained(draft)
        accelerator.wait_for_everyone()
        pipe = MVRAGPipeline.from_pretrained(initial, dtype=torch.float32)
        return Pretraining(pipe, self.settings, data.captions())

    def _remove(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
