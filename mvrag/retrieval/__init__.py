"""From a prompt to its references."""
