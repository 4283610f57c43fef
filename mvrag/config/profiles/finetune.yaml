# The published model, fine-tuned on a GPU on your own objects and photos, and judged on a held-out share of them.
base_model:
  checkpoint: yosepyossi/mvrag
  adapter: null
training:
  steps: null
  validation_share: 0.1
benchmark:
  max_cases: 50
evaluation:
  reconstructed_cases: 12
