"""The DSPy programs that answer questions, and saving and loading them."""

from programs.few_shot import FewShotCoT
from programs.saving import export, load

__all__ = ["FewShotCoT", "export", "load"]
