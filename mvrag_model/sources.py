"""From the name of a model to its files and its revision. Imports no torch."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from huggingface_hub import HfApi, constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError, RevisionNotFoundError

from mvrag_model import BUNDLED, STARTER, STARTER_BASE
from mvrag_model.errors import MVRAGError

DEFAULT_MODEL = "yosepyossi/mvrag"
PROBE_MODEL = "facebook/dinov2-base"
IMAGEDREAM = "ashawkey/imagedream-ipmv-diffusers"
STARTER_FOLDER = Path(__file__).with_name(STARTER)

ADAPTER_RECORD = "adapter.json"
ADAPTER_WEIGHTS = "adapter.safetensors"
ADAPTER_FORMAT = 1

IMAGE_PARTS = ("image_encoder", "feature_extractor")
ADAPTER_PARTS = ("unet", "resampler", *IMAGE_PARTS)
COMPONENTS = (*ADAPTER_PARTS, "text_encoder", "tokenizer", "vae", "scheduler")
ORIGINAL_FILES = {"MVDream/MVDream": "sd-v2.1-base-4view.pt", "Peng-Wang/ImageDream": "sd-v2.1-base-4view-ipmv.pt"}
HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([\w./-]+\.pt))?(?:@([\w./-]+))?")
# Second copies of the same weights, such as model.fp16.safetensors. Neither a shard, such as
# model.safetensors-00001-of-00002.safetensors, nor a version, such as model-v1.5.safetensors, is one.
VARIANTS = "*.[!s0-9]*.safetensors"
INDEX, WEIGHT_SUFFIXES = "model_index.json", (".safetensors", ".pt")
HUB_TIMEOUT_SECONDS = 5
LARGE_FILE_BYTES = 2**26


@dataclass(frozen=True)
class HubOptions:
    """How to reach the hub, as in diffusers' `from_pretrained`."""

    token: str | bool | None = field(default=None, repr=False)
    cache_dir: str | Path | None = None
    local_files_only: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled pipeline may end up in a file.
        return HubOptions, (self.token and None, self.cache_dir, self.local_files_only)

    def __deepcopy__(self, _: Any) -> Self:
        return self


DEFAULT_HUB = HubOptions()


def pipeline_files(components: Sequence[str] = COMPONENTS) -> list[str]:
    """Patterns for the files that we read. They leave out code and pickles."""
    suffixes = ("json", "txt", "safetensors")
    parts = [f"{name}/*.{suffix}" for name in components for suffix in suffixes]
    return [INDEX, ADAPTER_RECORD, ADAPTER_WEIGHTS, *parts]


def local_path(source: str | Path) -> Path | None:
    """The file or folder that `source` names, or None if it names a model on the hub."""
    path = STARTER_FOLDER if source in BUNDLED else Path(source).expanduser()
    if source and path.exists():
        return path
    if isinstance(source, str) and HUB_NAME.fullmatch(source):
        return None
    raise MVRAGError(f"No model at '{source}': give a folder, a .pt file, a hub id (owner/name) or 'starter'")


def at_revision(source: str | Path, revision: str | None) -> str | Path:
    if revision is None:
        return source
    if local_path(source) or _hub_parts(source)[2] not in (None, revision):
        raise MVRAGError(f"'{source}' is local or names another revision: leave out revision='{revision}'")
    return f"{str(source).partition('@')[0]}@{revision}"


def fetch(source: str | Path, patterns: Sequence[str], hub: HubOptions = DEFAULT_HUB) -> Path:
    """The model's folder or .pt file. The hub is asked only for what the cache lacks."""
    if path := local_path(source):
        return path
    repo, file, revision = _hub_parts(source)
    wanted = [file] if file else list(patterns)
    options = {"revision": revision, "cache_dir": hub.cache_dir, "token": hub.token}
    snapshot = partial(snapshot_download, repo, allow_patterns=wanted, ignore_patterns=VARIANTS, **options)
    with suppress(LocalEntryNotFoundError):
        folder = Path(snapshot(local_files_only=True))
        # Another program may have cached only a configuration file of this repository.
        if any(each.suffix in WEIGHT_SUFFIXES for glob in wanted for each in folder.glob(glob)):
            return folder / file
    with _asking_hub(source, hub):
        folder = Path(snapshot())
    if not (folder / file).exists():
        raise MVRAGError(f"The hub's '{repo}' holds no {file or 'model in safetensors'}: check the name")
    return folder / file


def folder_files(folder: Path) -> list[str]:
    files = (file for depth in ("*", "*/*", "*/*/*") for file in folder.glob(depth) if file.is_file())
    return [file.relative_to(folder).as_posix() for file in files]


def cached_files(source: str) -> list[str]:
    """Of a model on the hub."""
    repo, file, revision = _hub_parts(source)
    with suppress(LocalEntryNotFoundError):
        folder = Path(snapshot_download(repo, revision=revision, allow_patterns=[], local_files_only=True))
        return [name for name in folder_files(folder) if file in ("", name)]
    return []


def hub_files(source: str) -> tuple[list[str], dict[str, Any]]:
    """The names of a model's files, and its index if it is a pipeline. Raises unless its weights can be had."""
    repo, file, _ = _hub_parts(source)
    with _asking_hub(source, DEFAULT_HUB) as commit, tempfile.TemporaryDirectory() as scratch:
        names = [name for name in HfApi().list_repo_files(repo, revision=commit) if file in ("", name)]
        # A gated repository shows its list to anyone.
        if weights := next((name for name in names if name.endswith(WEIGHT_SUFFIXES)), None):
            get_hf_file_metadata(hf_hub_url(repo, weights, revision=commit))
        has_index = INDEX in names
        index = read_json(Path(hf_hub_download(repo, INDEX, revision=commit, cache_dir=scratch))) if has_index else {}
    if file and not names:
        raise MVRAGError(f"The hub's '{repo}' holds no {file}: check the name")
    return names, index


def model_revision(source: str | Path) -> str:
    """A string that changes with the weights: the hub's commit, or a digest of the local files."""
    path = local_path(source)
    if path is None:
        repo, file, revision = _hub_parts(source)
        with suppress(LocalEntryNotFoundError):
            cached = snapshot_download(repo, revision=revision, allow_patterns=[], local_files_only=True)
            return f"{Path(cached).name}/{file}".rstrip("/")
        with _asking_hub(source, DEFAULT_HUB) as commit:
            return f"{commit}/{file}".rstrip("/")
    if path.is_file():
        return _file_digest(path)
    if (path / ADAPTER_RECORD).exists():
        parts = [_file_digest(path / ADAPTER_WEIGHTS), *map(model_revision, adapter_sources(path).values())]
    else:
        patterns = ["*.json", "*.safetensors", "*.pt", *pipeline_files()]
        files = sorted({file for pattern in patterns for file in path.glob(pattern)})
        parts = [f"{file.relative_to(path).as_posix()} {_file_digest(file)}" for file in files]
        parts += [STARTER_BASE] if source == STARTER_BASE else []
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise MVRAGError(f"Cannot read {file} ({error}): copy or download the model again") from error


def adapter_record(folder: Path, sources: dict[str, str | Path]) -> dict[str, Any]:
    """What `adapter_sources` reads back."""
    names = {key: portable_name(source, folder) for key, source in sources.items()}
    # For a checkpoint that is moved without its base.
    absolute = {key: str((folder.resolve() / name).resolve()) for key, name in names.items() if name.startswith(".")}
    return {"format": ADAPTER_FORMAT, **names, "absolute": absolute}


def adapter_sources(folder: Path) -> dict[str, str]:
    """What an adapter checkpoint builds on: `base`, and `base_adapter` and `image_encoder` if it has them."""
    record = read_json(folder / ADAPTER_RECORD)
    if record.get("format") != ADAPTER_FORMAT or "base" not in record:
        raise MVRAGError(
            f"{folder / ADAPTER_RECORD} has format {record.get('format')} and base {record.get('base')}, "
            f"but this version reads format {ADAPTER_FORMAT} with a base: update mvrag or train again"
        )
    names = {key: record[key] for key in ("base", "base_adapter", "image_encoder") if record.get(key)}
    sources = {
        key: os.path.normpath(folder.resolve() / name) if name.startswith(".") else name for key, name in names.items()
    }
    for key, original in record.get("absolute", {}).items():
        if not Path(sources[key]).exists() and Path(original).exists():
            sources[key] = original
    if str(folder.resolve()) in sources.values():
        raise MVRAGError(f"{folder / ADAPTER_RECORD} builds on itself: name the model it was trained on")
    return sources


def portable_name(source: str | Path, folder: Path) -> str:
    """How a file in `folder` refers to `source`, so that the two can move together."""
    path = None if source in BUNDLED else local_path(source)
    if path is None:
        return str(source)
    relative = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"


def _hub_parts(source: str | Path) -> tuple[str, str, str | None]:
    [(repo, file, revision)] = HUB_NAME.findall(str(source))
    return repo, file or ORIGINAL_FILES.get(repo, ""), revision or None


@contextmanager
def _asking_hub(source: str | Path, hub: HubOptions) -> Iterator[str | None]:
    """Yields the model's commit, and reports a failure of the hub in one line."""
    alternatives = f"give the model's folder, or copy it into the cache at {hub.cache_dir or constants.HF_HUB_CACHE}"
    if hub.local_files_only:
        raise MVRAGError(f"'{source}' is not in the cache: leave out local_files_only, {alternatives}")
    repo, _, revision = _hub_parts(source)
    try:
        # snapshot_download has no timeout for its first request, so alone it would wait for ever.
        yield HfApi(token=hub.token).model_info(repo, revision=revision, timeout=HUB_TIMEOUT_SECONDS).sha
    except (RepositoryNotFoundError, RevisionNotFoundError) as error:
        raise MVRAGError(
            f"'{source}' is neither a path nor a model that the hub offers you: check the name, "
            f"run `hf auth login` if it is private or gated, {alternatives}"
        ) from error
    except Exception as error:  # The hub client's transport, and so its errors, change between releases.
        raise MVRAGError(
            f"Cannot download '{source}' from {constants.ENDPOINT} ({type(error).__name__}): "
            f"check the connection and the disk, {alternatives}"
        ) from (None if hub.token else error)  # The transport quotes a malformed token.


def _file_digest(file: Path) -> str:
    """SHA-256. Large files are hashed once, and recognised afterwards by path, size and change time."""
    if not file.is_file():
        raise MVRAGError(f"{file} is missing: copy or download the model again")
    status = file.stat()
    identity = f"{file.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    memo = Path(constants.HF_ASSETS_CACHE, "mvrag", hashlib.sha256(os.fsencode(identity)).hexdigest())
    if memo.exists() and (known := memo.read_text()):
        return known
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if status.st_size >= LARGE_FILE_BYTES:
        with suppress(OSError):  # A read-only home folder only costs time.
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest
