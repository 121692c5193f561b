"""Two whole DSPy programs side by side: the user's own, and a tuned one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dspy

from programs.references import AS_GIVEN, TUNED
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.model import Model
from stepdial.tasks import Question
from sweeps.space.dial import Parts
from sweeps.space.dials.reference import reference
from sweeps.space.program_template import ProgramTemplate
from sweeps.space.prompts import Prompt
from sweeps.space.template import Template


class RivalTemplate(Template):
    """Gives either program as it is. `swept` names the predictors whose sweeps made the tuned one."""

    references = ()
    is_users_own = True
    baseline = reference(AS_GIVEN)

    def __init__(self, original: ProgramTemplate, tuned: ProgramTemplate, swept: Sequence[str] = ()) -> None:
        if (tuned.lm.model, tuned.lm.kwargs) != (original.lm.model, original.lm.kwargs):
            raise BadInput(
                f"The tuned predictor runs under {tuned.lm.model}, and was compiled under {original.lm.model} or with "
                "other LM settings. Test it under the LM that compile used."
            )
        self._original, self._tuned, self._swept = original, tuned, list(swept)
        self.inputs = original.inputs if tuned.inputs == original.inputs else ()
        self.calls_per_question = max(original.calls_per_question, tuned.calls_per_question)

    def identity(self) -> dict[str, Any]:
        """The original's identity alone, so that each tuned program that is tested in a folder counts as a look."""
        return {**self._original.identity(), "predictors": self._swept}

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        self._original.attach(open_model)
        self._tuned.attach(open_model)

    def program(self, parts: Parts, model: Model) -> dspy.Module:
        whole = self._original if parts.reference == AS_GIVEN else self._tuned
        return whole.program(replace(parts, reference=AS_GIVEN), model)

    def beyond_the_request(self, parts: Parts) -> str:
        return "" if parts.reference == AS_GIVEN else digest(self._tuned.identity())

    def shipped(self, measured: Prompt) -> dspy.Module:
        return (self._tuned if measured.candidate == reference(TUNED) else self._original).shipped(measured)

    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return self._original.run(program, question)

    def rehearse(self, program: dspy.Module) -> None:
        self._original.rehearse(program)
