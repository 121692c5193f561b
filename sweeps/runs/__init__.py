"""The run folder: writing it, resuming it and reading it."""
