"""From renders and photos to the training sets."""
