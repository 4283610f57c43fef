"""Downloads and the LLM."""
