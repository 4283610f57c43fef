"""Small random models of the real classes, saved in the real layouts. Each function returns the path it is given."""

import io
import json
import zlib
from unittest import mock

import numpy as np
import open_clip
import sentencepiece
import torch
import torchvision
import transformers
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from open_clip.transformer import VisionTransformer
from safetensors.torch import save_file
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from mvrag_model import MultiViewUNet, MVRAGPipeline, Resampler
from mvrag_model.open_clip_encoder import OpenCLIPImageEncoder
from mvrag_model.original import clip_tokenizer
from mvrag_model.published import FULL_SIZE, stable_diffusion_scheduler, unet_config

TRANSFORMER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def seeded(model):
    """Weights that depend only on their names and shapes, and so outlast a change in a library's initialisation."""
    for name, value in model.state_dict().items():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(value.shape)
        is_gain = value.ndim == 1 and name.endswith("weight")
        scale = value[0].numel() ** -0.5 if value.ndim > 1 else 0.1
        value.copy_(torch.as_tensor(is_gain + scale * noise))
    return model.eval()


def save_clip(folder):
    config = {
        "embed_dim": 16,
        "quick_gelu": True,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 16, "head_width": 8, "patch_size": 8},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
    }
    folder.mkdir(parents=True, exist_ok=True)
    stored = {"model_cfg": config, "preprocess_cfg": {"mean": [0.4, 0.5, 0.6], "std": [0.3, 0.2, 0.3]}}
    (folder / "open_clip_config.json").write_text(json.dumps(stored))
    save_file(seeded(open_clip.CLIP(**config)).state_dict(), folder / "open_clip_model.safetensors")
    return folder


def save_siglip(folder):
    folder.mkdir(parents=True, exist_ok=True)
    pieces = io.BytesIO()
    sentences = iter(["the quick brown fox jumps over a lazy dog 0123456789"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=pieces, model_type="char", num_threads=1, minloglevel=2
    )
    (folder / "spiece.model").write_bytes(pieces.getvalue())
    tokenizer = transformers.SiglipTokenizer(str(folder / "spiece.model"), model_input_names=["input_ids"])
    images = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)
    config = transformers.SiglipConfig(
        text_config=TRANSFORMER | {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2},
        vision_config=TRANSFORMER | {"image_size": 32, "patch_size": 8},
    )
    seeded(transformers.SiglipModel(config)).save_pretrained(folder)
    return folder


def instance_retrieval_model():
    """It sees 50 px: a grid of 4 patches of 14 px, 12 px apart."""
    model = torch.nn.Module()
    model.backbone = VisionTransformer(56, 14, width=160, layers=1, heads=2, mlp_ratio=4, output_dim=32)
    model.backbone.conv1 = torch.nn.Conv2d(3, 160, 14, stride=12, bias=False)
    model.fc1, model.fc2 = torch.nn.Linear(32, 8), torch.nn.Linear(8, 5, bias=False)
    return seeded(model)


def save_instance_retrieval(file):
    torch.save({f"module.{name}": value for name, value in instance_retrieval_model().state_dict().items()}, file)
    return file


def _text_encoder(width):
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": 1, "num_attention_heads": 1}
    return seeded(transformers.CLIPTextModel(transformers.CLIPTextConfig(**sizes, hidden_act="gelu")))


def _autoencoder():
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    return seeded(AutoencoderKL(block_out_channels=[32, 32], **blocks))


def imagedream_pipeline(**settings):
    """ImageDream's architecture at the smallest widths that its authors' code allows. Its views have 16 px."""
    sizes = {"image_size": 8, "model_channels": 64, "channel_mult": [1, 1], "num_res_blocks": 1, "context_dim": 64}
    vision = {"image_size": 28, "patch_size": 14, "width": 80, "head_width": 80, "layers": 2}
    return MVRAGPipeline(
        unet=seeded(MultiViewUNet(**unet_config(FULL_SIZE | sizes | {"attention_resolutions": [2]}))),
        text_encoder=_text_encoder(64),
        tokenizer=clip_tokenizer(),
        scheduler=stable_diffusion_scheduler(),
        vae=_autoencoder(),
        resampler=seeded(Resampler(feature_width=80, output_width=64, width=64)),
        image_encoder=seeded(OpenCLIPImageEncoder(64, vision, quick_gelu=False, hidden_size=80)),
        feature_extractor=transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28),
        **{"num_inference_steps": 4} | settings,
    )


def save_imagedream(folder, **settings):
    imagedream_pipeline(**settings).save_pretrained(folder)
    return folder


def save_stable_diffusion(folder):
    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=[32],
        down_block_types=["CrossAttnDownBlock2D"],
        up_block_types=["CrossAttnUpBlock2D"],
        layers_per_block=1,
        cross_attention_dim=16,
    )
    scheduler = PNDMScheduler.from_config(stable_diffusion_scheduler().config, skip_prk_steps=True)
    parts = _autoencoder(), _text_encoder(16), clip_tokenizer(), seeded(unet), scheduler
    StableDiffusionPipeline(*parts, None, None, requires_safety_checker=False).save_pretrained(folder)
    return folder


def save_ip_adapter(folder):
    """For the model of `save_stable_diffusion`, which has four cross-attention layers."""
    config = transformers.CLIPVisionConfig(**TRANSFORMER, image_size=32, patch_size=8, projection_dim=8)
    seeded(transformers.CLIPVisionModelWithProjection(config)).save_pretrained(folder / "models" / "image_encoder")
    linear = torch.nn.Linear
    layers = {
        str(index): torch.nn.ModuleDict({name: linear(16, 32, bias=False) for name in ("to_k_ip", "to_v_ip")})
        for index in (1, 3, 5, 7)
    }
    projection = torch.nn.ModuleDict({"proj": linear(8, 4 * 16), "norm": torch.nn.LayerNorm(16)})
    adapter = torch.nn.ModuleDict({"image_proj": projection, "ip_adapter": torch.nn.ModuleDict(layers)})
    save_file(seeded(adapter).state_dict(), folder / "models" / "ip-adapter_sd15.safetensors")
    return folder


def save_dinov2(folder):
    config = transformers.Dinov2Config(**TRANSFORMER, image_size=28, patch_size=7)
    seeded(transformers.Dinov2Model(config)).save_pretrained(folder)
    transformers.BitImageProcessor(size={"shortest_edge": 32}, crop_size=28).save_pretrained(folder)
    return folder


def save_inception(file):
    """Full-sized, since its widths are fixed. Its weights keep the activations from fading."""
    torch.manual_seed(0)
    with mock.patch("torch.load", return_value={}), mock.patch("torch.nn.Module.load_state_dict"):
        model = FeatureExtractorInceptionV3("inception", ["2048"], str(file))
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight *= 6**0.5
    # Without what all pictures share, so that they fall into different classes.
    picture = torch.full((1, 3, 8, 8), 128, dtype=torch.uint8)
    picture[..., 2:6, 2:6] = torch.randint(256, (3, 4, 4))
    common = torch.nn.functional.normalize(model(picture)[0])
    model.fc.weight.copy_(30 * (model.fc.weight - model.fc.weight @ common.T @ common))
    torch.save(model.state_dict(), file)
    return file


def alexnet_features():
    with torch.device("meta"):
        features = torchvision.models.alexnet().features
    return seeded(features.to_empty(device="cpu"))


def save_alexnet(file):
    torch.save(alexnet_features().state_dict(prefix="features.") | {"classifier.1.bias": torch.zeros(1)}, file)
    return file


def save_detector(folder):
    # Grounding DINO looks for BERT's own ids of the special tokens and the period.
    words = [f"unused{number}" for number in range(1030)]
    for number, word in {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: "."}.items():
        words[number] = word
    words += ["st", "bernard"]
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(
            embed_dim=8, depths=[1, 1, 1], num_heads=[1, 1, 1], window_size=2, out_indices=[2, 3]
        ),
        text_config={
            "model_type": "bert",
            "vocab_size": len(words),
            "hidden_size": 16,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "intermediate_size": 16,
        },
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        num_queries=5,
        num_feature_levels=2,
        max_text_len=16,
    )
    transformers.GroundingDinoForObjectDetection(config).save_pretrained(folder)
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    images = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
    transformers.GroundingDinoProcessor(images, tokenizer).save_pretrained(folder)


def save_segmenter(folder):
    config = transformers.SamConfig(
        vision_config={
            "hidden_size": 16,
            "output_channels": 16,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "image_size": 64,
            "mlp_dim": 16,
            "num_pos_feats": 8,
            "global_attn_indexes": [0],
            "initializer_range": 0.02,
        },
        prompt_encoder_config={"hidden_size": 16, "image_size": 64},
        mask_decoder_config={"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 1, "iou_head_hidden_dim": 8},
    )
    transformers.SamModel(config).save_pretrained(folder)
    images = transformers.SamImageProcessor(size={"longest_edge": 64}, pad_size={"height": 64, "width": 64})
    transformers.SamProcessor(images).save_pretrained(folder)
