"""Deliberate damage to demos, for the experiments that ask what about a demo matters."""
