"""Launching a run, checking it first, and the dry run."""
