"""Training as cached stages, with credits and promotion."""
