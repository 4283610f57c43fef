"""The networks that turn pictures and texts into vectors. Each loads on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.common import MVRAGError, file_digest
from mvrag.config.retrieval import CLIP_MODEL, SIGLIP_MODEL

BATCH_SIZE = 64
# The Instance Retrieval model is a ViT-H/14 whose patches overlap. Its file records neither number.
IR_HEAD_WIDTH, IR_STRIDE = 80, 12
IR_WEIGHTS = "the weights file of the Kaggle data set louieshao/guieweights0732"
INCEPTION_FEATURES = 2048
# PyTorch reads a file of its old format only by running it. These published ones are known by their SHA-256.
PUBLISHED_FILES = {
    "6726825d0af5f729cebd5821db510b11",  # torch-fidelity's Inception
    "7be5be791159472b1fbf3c69796f7cb3",  # torchvision's AlexNet
    "df73285e35b22355a2df87cdb6b70b34",  # LPIPS' linear heads
}


def read_state(file: Path, model: str) -> dict[str, Any]:
    """The tensors of a .pth file. One that could hold code is refused."""
    import torch

    from mvrag_model.weights import reading

    with reading(file):
        state = torch.load(file, map_location="cpu", weights_only=file_digest(file) not in PUBLISHED_FILES)
    if not isinstance(state, dict):
        raise MVRAGError(f"{file} is not a state dict. Give the weights file of {model}.")
    return state


@dataclass
class Encoder:
    source: str
    name: ClassVar[str]
    """Part of the key of each stored vector."""

    def revision(self) -> str:
        """Changes with the weights, and loads none of them."""
        return mvrag_model.model_revision(self.source)

    def load(self) -> None:
        """Raises now if the weights cannot be had."""
        _ = self._parts

    def images(self, images: Sequence[Image.Image]) -> np.ndarray:
        """[images, width] unit vectors in float32."""
        return self._embed(images, self._encode_images)

    def _load(self) -> tuple[Any, ...]:
        """The model, and whatever prepares its inputs."""
        raise NotImplementedError

    def _encode_images(self, images: list[Image.Image]) -> Any:
        import torch

        model, transform, *_ = self._parts
        pixels = torch.stack([transform(image) for image in images])
        return model.visual(pixels.to(self._device))

    @property
    def _halved(self) -> bool:
        """Scores are in float32, so that they agree between machines."""
        return False

    @cached_property
    def _device(self) -> Any:
        return mvrag_model.best_device()[0]

    @cached_property
    def _parts(self) -> tuple[Any, ...]:
        from mvrag_model.devices import on_best_device

        model, *preparation = self._load()
        return on_best_device(self.name, model, halved=self._halved), *preparation

    def _embed(self, inputs: Sequence[Any], encode: Callable[[list[Any]], Any]) -> np.ndarray:
        import torch

        from mvrag_model.cpu import CPU_BATCH_SIZE

        if not inputs:
            return np.empty((0, 0), np.float32)
        size = CPU_BATCH_SIZE if self._device.type == "cpu" else BATCH_SIZE
        with torch.no_grad():
            batches = [encode(list(inputs[start : start + size])) for start in range(0, len(inputs), size)]
        return torch.nn.functional.normalize(torch.cat(batches), dim=-1).cpu().numpy()


@dataclass
class DINOv2(Encoder):
    rough: bool = False
    """In half precision where the device is fast at it, for cosines within about 0.005."""
    name = "DINOv2"

    def _load(self) -> tuple[Any, ...]:
        return (mvrag_model.ImageEmbedder.from_pretrained(self.source),)

    @property
    def _halved(self) -> bool:
        return self.rough and self._device.type != "cpu"

    def _encode_images(self, images: list[Image.Image]) -> Any:
        return self._parts[0](images, self.rough)


class Inception(Encoder):
    """The network of FID and IS, from torch-fidelity's weights file."""

    name = "Inception"

    def images(self, images: Sequence[Image.Image]) -> np.ndarray:
        """Not unit vectors: the 2048 features of FID, then the 1008 logits of IS."""
        import torch

        [model] = self._parts
        rows = []
        # The network resizes its input itself, in TensorFlow's manner, on which published values depend.
        for _, same_size in groupby(images, key=lambda image: image.size):
            pixels = torch.from_numpy(np.array([image.convert("RGB") for image in same_size])).permute(0, 3, 1, 2)
            rows.append(torch.cat(model(pixels.to(self._device)), dim=1))
        return torch.cat(rows).cpu().numpy()

    def _load(self) -> tuple[Any, ...]:
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

        # The library would run whatever code the file holds.
        read_state(Path(self.source), "Inception")
        try:
            return (FeatureExtractorInceptionV3("inception", ["2048", "logits_unbiased"], self.source),)
        except RuntimeError as error:
            raise MVRAGError(f"{self.source} holds another network. Give torch-fidelity's Inception.") from error


class TextEncoder(Encoder):
    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width] unit vectors in the space of the images. A long text is cut to the model's limit."""
        return self._embed(texts, self._encode_texts)

    def _encode_texts(self, texts: list[str]) -> Any:
        raise NotImplementedError


@dataclass
class CLIP(TextEncoder):
    source: str = CLIP_MODEL
    """A hub id or folder in open_clip's layout."""
    name = "CLIP"

    def _load(self) -> tuple[Any, ...]:
        import open_clip

        from mvrag_model.open_clip_encoder import CONFIG_FILE, WEIGHTS_FILE
        from mvrag_model.sources import fetch
        from mvrag_model.weights import reading

        folder = fetch(self.source, [CONFIG_FILE, WEIGHTS_FILE, "*token*", "vocab.*", "merges.txt"])
        if not all((folder / name).is_file() for name in (CONFIG_FILE, WEIGHTS_FILE)):
            raise MVRAGError(f"'{self.source}' lacks {CONFIG_FILE} or {WEIGHTS_FILE}. Use a model like {CLIP_MODEL}.")
        with reading(folder):
            model, transform = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
            return model, transform, open_clip.get_tokenizer(f"local-dir:{folder}")

    def _encode_texts(self, texts: list[str]) -> Any:
        model, _, tokenizer = self._parts
        return model.encode_text(tokenizer(texts).to(self._device))


@dataclass
class SigLIP(TextEncoder):
    source: str = SIGLIP_MODEL
    """A hub id or folder in transformers' layout."""
    name = "SigLIP"

    def _load(self) -> tuple[Any, ...]:
        import torch
        from transformers import AutoProcessor, SiglipModel

        from mvrag_model.sources import fetch
        from mvrag_model.weights import load_pretrained, reading

        folder = fetch(self.source, ["*.json", "*.model", "model*.safetensors"])
        model = load_pretrained(SiglipModel, folder, torch.float32)
        with reading(folder):
            return model, AutoProcessor.from_pretrained(folder, trust_remote_code=False)

    def _encode_images(self, images: list[Image.Image]) -> Any:
        model, processor = self._parts
        inputs = processor(images=[image.convert("RGB") for image in images], return_tensors="pt")
        return model.get_image_features(**inputs.to(self._device)).pooler_output

    def _encode_texts(self, texts: list[str]) -> Any:
        model, processor = self._parts
        # SigLIP pools its last position, so it must see the padding that it was trained with.
        length = model.config.text_config.max_position_embeddings
        inputs = processor(text=texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        return model.get_text_features(inputs.input_ids.to(self._device)).pooler_output


class InstanceRetrieval(Encoder):
    """The winner of Google's Universal Image Embedding challenge, from its weights file. It has no text tower."""

    name = "InstanceRetrieval"

    def revision(self) -> str:
        return mvrag_model.model_revision(self._file())

    def _file(self) -> Path:
        if not Path(self.source).is_file():
            raise MVRAGError(f"{self.source} is not a file. Give {IR_WEIGHTS}.")
        return Path(self.source)

    def _load(self) -> tuple[Any, ...]:
        import open_clip
        import torch
        from accelerate import init_empty_weights
        from open_clip.transformer import VisionTransformer

        from mvrag_model.weights import Weights

        file = self._file()
        state = read_state(file, "the Instance Retrieval model")
        weights = Weights({name.removeprefix("module."): value for name, value in state.items()}, file)
        weights.take("fc2.")  # The classifier that it was trained with.
        width, _, patch, _ = weights.shape("backbone.conv1.weight")
        grid = round((weights.shape("backbone.positional_embedding")[0] - 1) ** 0.5)
        outputs, features = weights.shape("fc1.weight")
        layers, heads = weights.count("backbone.transformer.resblocks."), width // IR_HEAD_WIDTH
        with init_empty_weights():
            backbone = VisionTransformer(grid * patch, patch, width, layers, heads, mlp_ratio=4, output_dim=features)
            visual = torch.nn.Sequential()
            visual.backbone, visual.fc1 = backbone, torch.nn.Linear(features, outputs)
        backbone.conv1.stride = (IR_STRIDE, IR_STRIDE)
        transform = open_clip.image_transform((grid - 1) * IR_STRIDE + patch, is_train=False)
        return torch.nn.ModuleDict({"visual": weights.fill(visual, torch.float32)}), transform


class LPIPS(Encoder):
    """torchmetrics' LPIPS with its own linear heads, on an AlexNet file. Its public class can only download one."""

    name = "lpips"

    def distance(self, ours: Any, theirs: Any) -> float:
        """Between two batches of pictures in 0..1."""
        return float(self._parts[0](ours.to(self._device), theirs.to(self._device), normalize=True).mean())

    def _load(self) -> tuple[Any, ...]:
        import torch
        from torchmetrics.functional.image import lpips as library

        from mvrag_model.weights import Weights

        lpips, file = library._LPIPS(pretrained=False, net="alex", pnet_rand=True), Path(self.source)
        heads = Path(library.__file__).with_name("lpips_models") / "alex.pth"
        lpips.load_state_dict(read_state(heads, "LPIPS"), strict=False)
        layers = {name: one for part in lpips.net.children() for name, one in part.named_children()}
        Weights(read_state(file, "AlexNet"), file).take("features.").fill(torch.nn.ModuleDict(layers), torch.float32)
        return (lpips.requires_grad_(False),)
