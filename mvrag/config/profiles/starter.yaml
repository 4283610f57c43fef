# Trains the starter model from nothing, on a world of its own.
demo:
  world: starter
  concepts: 2000
  photographed: 150
render:
  size: 64
  denoise: false
  azimuth_start: [0, 0]
  fov: [35, 35]
  fill: [1, 1]
aesthetic:
  min_score: 0
augment:
  # Mild, so that references tell proportions and colours as exactly as the world's photos do.
  perspective: 0.06
  rotation: 10
  min_crop: 0.85
  colour_jitter: 0.06
  hue_jitter: 0.01
  clutter_share: 0.75
  grey: [0.46, 0.54]
class_filter:
  judge: none
  photo_size: 96
benchmark:
  held_out_share: 0.3
  max_cases: 32
  known_cases: 24
base_model:
  checkpoint: null
  adapter: null
  front_azimuth: 0
  scratch:
    steps: 7000
    learning_rate: 4.0e-3
    weight_decay: 0.04
    decay_share: 0.64
    noise_shift: 4
    reference_share: 0.85
    sampling_steps: 3
    precision: bf16
training:
  steps: 200
  batch_size: 16
  learning_rate: 5.0e-5
  decay_share: 1
  noise_shift: 4
evaluation:
  dinov2_model: facebook/dinov2-small
  reconstructed_cases: 0
