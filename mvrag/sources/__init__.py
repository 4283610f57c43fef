"""Where objects and photos come from."""
