"""A toy-sized model with random weights, of the same classes as the published one."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from diffusers import DDIMScheduler
from diffusers.models.embeddings import get_2d_sincos_pos_embed
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import CLIPImageProcessor, CLIPTextModel, CLIPVisionModel, PreTrainedTokenizerFast

from mvrag_model.components import asset_prompt
from mvrag_model.patch_autoencoder import PatchAutoencoder
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.resampler import Resampler
from mvrag_model.training.batches import Pixels
from mvrag_model.training.settings import HEAD_WIDTH, ScratchSettings
from mvrag_model.training.shards import TrainingData
from mvrag_model.unet import MultiViewUNet

PROBE_MODEL = "facebook/dinov2-small"
PAD, UNKNOWN, START = SPECIAL_WORDS = ("<pad>", "<unk>", "<s>")
VOCABULARY_SIZE = 4096
PROMPT_TOKENS = 16, 48
AUTOENCODER_IMAGES = 1000
# Most of the schedule is very noisy, where the conditioning has to decide the picture.
BETA, TIMESTEPS = 0.008, 1000
# Blocks that start as the identity train faster.
ZEROED = ("conv2.weight", "proj_out.weight", "conv_out.weight", "conv_out.bias")


def build_pipeline(data: TrainingData, settings: ScratchSettings) -> MVRAGPipeline:
    assert settings.fov and settings.distance
    tokenizer = word_tokenizer([asset_prompt(caption) for caption in data.captions()])
    width, side = settings.encoder_width, settings.image_size
    transformer = {"hidden_size": width, "intermediate_size": 2 * width, "num_attention_heads": width // HEAD_WIDTH}
    text = transformers.CLIPTextConfig(
        **transformer,
        num_hidden_layers=1,
        vocab_size=len(tokenizer),
        max_position_embeddings=tokenizer.model_max_length,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.pad_token_id,
    )
    # The Resampler reads the penultimate layer.
    vision = transformers.CLIPVisionConfig(
        **transformer, num_hidden_layers=settings.encoder_layers + 1, image_size=side, patch_size=settings.patch_size
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return MVRAGPipeline(
            unet=_unet(settings),
            text_encoder=CLIPTextModel(text),
            tokenizer=tokenizer,
            # Predicting the clean image, and starting from pure noise, is what lets so small a model work.
            scheduler=DDIMScheduler(
                num_train_timesteps=TIMESTEPS,
                beta_start=BETA,
                beta_end=BETA,
                rescale_betas_zero_snr=True,
                prediction_type="sample",
                timestep_spacing="trailing",
                clip_sample=False,
            ),
            vae=_autoencoder(data, settings),
            resampler=Resampler(
                width, width, width, depth=1, heads=width // HEAD_WIDTH, head_width=HEAD_WIDTH, feed_forward_factor=2
            ),
            image_encoder=_image_encoder(vision),
            feature_extractor=CLIPImageProcessor(size={"shortest_edge": side}, crop_size=side),
            probe_model=PROBE_MODEL,
            num_inference_steps=settings.sampling_steps,
            num_probe_steps=min(10, settings.sampling_steps),
            guidance_scale=settings.guidance_scale,
            reference_size=side,
            front_azimuth=0.0,
            fov=settings.fov,
            distance=settings.distance,
            toy=True,
            mvrag_recipe=True,
        )


def word_tokenizer(prompts: Sequence[str]) -> PreTrainedTokenizerFast:
    """One token for each word. A model this small gains nothing from the pieces of a word it never saw."""
    normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.Whitespace()
    words = [[word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(p))] for p in prompts]
    frequent = Counter(word for prompt in words for word in prompt).most_common(VOCABULARY_SIZE)
    vocabulary = {word: index for index, word in enumerate([*SPECIAL_WORDS, *dict(frequent)])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{START} $A", special_tokens=[(START, vocabulary[START])]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=PAD,
        unk_token=UNKNOWN,
        bos_token=START,
        model_max_length=int(np.clip(1 + max(map(len, words)), *PROMPT_TOKENS)),
    )


def _unet(settings: ScratchSettings) -> MultiViewUNet:
    levels = len(settings.widths)
    unet = MultiViewUNet(
        position_bias=True,
        input_gate=TIMESTEPS,
        sample_size=settings.image_size // settings.patch_size,
        in_channels=settings.latent_channels,
        out_channels=settings.latent_channels,
        block_out_channels=list(settings.widths),
        layers_per_block=1,
        # Attention is worth most on the way up, where it paints the parts.
        down_block_types=["DownBlock2D"] + ["CrossAttnDownBlock2D"] * (levels - 1),
        mid_block_type=None,
        up_block_types=["CrossAttnUpBlock2D"] * levels,
        attention_head_dim=[width // HEAD_WIDTH for width in settings.widths],
        cross_attention_dim=settings.encoder_width,
        time_embedding_dim=settings.widths[-1],
        resnet_time_scale_shift="scale_shift",
        norm_num_groups=8,
        use_linear_projection=True,
    )
    for name, parameter in unet.named_parameters():
        if name.endswith(ZEROED):
            torch.nn.init.zeros_(parameter)
        elif name.endswith("position_bias"):
            torch.nn.init.normal_(parameter, std=0.5)
    return unet


def _image_encoder(config: transformers.CLIPVisionConfig) -> CLIPVisionModel:
    encoder = CLIPVisionModel(config)
    # Random positions would take much of a short run to sort themselves into a grid.
    side = config.image_size // config.patch_size
    grid = get_2d_sincos_pos_embed(config.hidden_size, side, base_size=side, output_type="pt")
    [positions] = (p for name, p in encoder.named_parameters() if "position_embedding" in name)
    positions.data[1:] = 0.5 * (grid - grid.mean(0))
    return encoder


def _autoencoder(data: TrainingData, settings: ScratchSettings) -> PatchAutoencoder:
    members = [member for item in data.objects for member in item.targets]
    chosen = np.random.default_rng(settings.seed).permutation(len(members))[:AUTOENCODER_IMAGES]
    pixels = Pixels(settings.image_size, settings.image_size)
    autoencoder = PatchAutoencoder(settings.patch_size, settings.latent_channels)
    autoencoder.fit(torch.stack([pixels.target(members[index]) for index in chosen]) / 127.5 - 1)
    return autoencoder
