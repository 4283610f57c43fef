# The recipe of the paper's appendix A.6. Settings that are not listed default to the paper's values.
objects:
  dataset: objaverse
  count: 90000
classes:
  dataset: imagenet21k
  max_classes: 516
corpus:
  coco: train2017
variations:
  # The paper does not say how many of the four references are variations.
  per_object: 1
training:
  steps: 11000
  batch_size: 24
  learning_rate: 5.0e-6
aesthetic:
  keep_share: 0.72
retrieval:
  min_coverage: 0
  min_score: 9.36
  choice: top
benchmark:
  dataset: yosepyossi/OOD-Eval
  known_cases: 50
evaluation:
  studies: all
  segment_photos: true
