"""Imported once by the fork server of the kill test."""

from importlib import import_module

for name in ("openai.resources", "scipy.special", "stepdial.models.server", "sweeps.cli", "sweeps.task_subject"):
    import_module(name)
import_module("optuna.storages._rdb.storage")
import_module("sweeps.sweep")
