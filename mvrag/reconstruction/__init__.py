"""From four views to a 3D asset."""
