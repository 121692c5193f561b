"""Imported once by the fork server of the kill test."""

import openai.resources  # noqa: F401
import optuna.storages._rdb.storage  # noqa: F401
import scipy.special  # noqa: F401

import stepdial.models.fleet
import sweeps.cli
import sweeps.sweep
import sweeps.task_subject  # noqa: F401
