"""The ground of stepdial: demos, answers, tasks and models."""

from stepdial.demos import Demo, Step
from stepdial.errors import BadInput, ModelError, StepdialError, StorageError

__all__ = ["BadInput", "Demo", "ModelError", "Step", "StepdialError", "StorageError"]
