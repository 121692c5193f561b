"""Logs of a model's calls: what the requests share is the prompt, and what differs is the question."""
