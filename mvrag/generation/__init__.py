"""From a prompt and its references to four views."""
