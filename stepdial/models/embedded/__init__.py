"""A language model run in this process. Importing this package imports neither torch nor transformers."""

from stepdial.models.embedded.engine import EmbeddedEngine
from stepdial.models.embedded.source import DEFAULT_MODEL
from stepdial.models.embedded.speed import Speed

__all__ = ["DEFAULT_MODEL", "EmbeddedEngine", "Speed"]
