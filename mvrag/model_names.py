"""Default models that several groups of settings name."""

CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
SIGLIP_MODEL = "google/siglip-base-patch16-224"
