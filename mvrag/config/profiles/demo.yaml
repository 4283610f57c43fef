# Minutes on a laptop: a toy-sized base learns to read its references.
demo:
  # With the 72 that have photos alone, the adapter learns them by heart.
  concepts: 200
render:
  size: 64
  denoise: false
  # The rig that the starter model was trained with.
  azimuth_start: [0, 0]
  fov: [35, 35]
  fill: [1, 1]
augment:
  # As mild as for the starter model.
  perspective: 0.06
  rotation: 10
  min_crop: 0.85
  colour_jitter: 0.06
  hue_jitter: 0.01
  clutter_share: 0.75
  grey: [0.46, 0.54]
class_filter:
  photo_size: 96
benchmark:
  held_out_share: 0.4
  max_cases: 26
  known_cases: 6
base_model:
  checkpoint: starter-base
  adapter: null
  front_azimuth: 0
training:
  steps: 200
  batch_size: 8
  learning_rate: 8.0e-3
  resampler_rate: 0.05
  warmup_steps: 10
  validation_share: 0.1
  # The starter samples without guidance.
  condition_dropout: 0
  fewer_references: 0.1
  decay_share: 1
  noise_shift: 4
reconstruction:
  resolution: 48
  faces: 3000
  render_size: 128
  texture_size: 256
evaluation:
  dinov2_model: facebook/dinov2-small
  reconstructed_cases: 6
  # The rest matters only with evaluation.studies. The demo downloads from the hub alone, and no full-sized model.
  study_cases: 6
  inception_weights: null
  alexnet_weights: null
  imagedream:
    pixel_model: null
    local_model: starter
    segment: false
  dreambooth:
    steps: 30
    class_samples: 4
    learning_rate: 1.0e-4
promotion:
  # Beside cluttered photos, DINOv2 tells little about 64 px views.
  metric: dinov2_views
