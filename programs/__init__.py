"""The DSPy programs that answer questions, and saving and loading them."""

from stepdial.shadowing import check_not_shadowed

# Before the imports, which would otherwise fail inside the user's file of the same name.
check_not_shadowed()

from programs.auto_cot import AutoCoT  # noqa: E402
from programs.completions import completions_lm  # noqa: E402
from programs.few_shot import FewShotCoT, ManualCoT  # noqa: E402
from programs.saving import export, load  # noqa: E402
from programs.zero_shot import MustThinkMoreSteps, ZeroShot, ZeroShotCoT  # noqa: E402

__all__ = [
    "AutoCoT",
    "FewShotCoT",
    "ManualCoT",
    "MustThinkMoreSteps",
    "ZeroShot",
    "ZeroShotCoT",
    "completions_lm",
    "export",
    "load",
]
