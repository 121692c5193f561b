"""A user's own DSPy program, with one predictor's demos and instruction open to the dials."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import dspy

from programs.references import AS_GIVEN, ZERO_SHOT_COT
from programs.rehearsal import dry_run, slot_names, unsent_request
from programs.saving import program_state
from stepdial.demos import Demo, Step
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.dspy_compat import build_request, generation_options
from stepdial.models.limits import as_measured
from stepdial.models.model import Model
from stepdial.tasks import Question
from strategies.binding import find_predictor, make_reasoning_plain
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts
from sweeps.space.dials.reference import reference
from sweeps.space.examples import Examples
from sweeps.space.prompts import Prompt
from sweeps.space.template import Output, Template, drafted_demo

_MARKED_STEPS = (Step("Stepdial marks the first step."), Step("Stepdial marks the last step."))


class ProgramTemplate(Template):
    """Makes copies of a user's program. It refuses, with no call, one whose demos' reasoning never reaches a model."""

    references = (ZERO_SHOT_COT,)
    is_users_own = True

    def __init__(
        self,
        student: dspy.Module,
        trainset: Sequence[dspy.Example],
        valset: Sequence[dspy.Example] | None,
        *,
        predictor: str | None,
        reasoning_field: str | None,
        seed: int,
    ) -> None:
        self._which = (predictor, reasoning_field)
        self._configured_lm = dspy.settings.lm
        self.lm: dspy.LM = self._target(student).lm or self._configured_lm
        # The LMs are kept apart, so that each copy of the program does not copy them and their histories.
        self._bound_lms = [each.lm for each in _all_predictors(student)]
        if not all(isinstance(lm, dspy.BaseLM) for lm in self._lms):
            raise BadInput("No LM is configured. Call dspy.configure(lm=dspy.LM(...)) first.")
        self._as_given = _with_lms(student.deepcopy(), [None] * len(self._bound_lms))
        self._student = self._as_given.deepcopy()
        self._stored_lms: list[dspy.LM | None] = [None] * len(self._bound_lms)

        target, self.fields = find_predictor(self._student, *self._which)
        self.examples = Examples(self._student, target.demos, self.fields, trainset, valset, seed)
        self.notes = list(self.examples.notes)
        if make_reasoning_plain(target, self.fields.reasoning):
            self.notes.append(
                f"The {self.fields.reasoning!r} field is a plain string at every length, 0 too, so that the demos' "
                "reasoning reaches the model. Load saved state with programs.load(folder, into=program), or into "
                "ChainOfThought(..., rationale_field_type=str)."
            )
        self._calling = dry_run(self._student, *self._which, inputs=dict(self.examples.sample.inputs()))
        self.calls_per_question = self._calling.calls
        self.inputs = self._checked_inputs()
        self.baseline = self._as_a_candidate()
        if self._calling.given is None:
            self.notes.append(
                "A dry run of forward did not reach the predictor, so the saved prompts assume the configured adapter."
            )
        elif not self.inputs:
            self.notes.append(
                "The adapter reshapes its inputs, so only the DSPy export gives exactly the measured prompt."
            )

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        others = {id(lm): lm for lm in self._lms if lm is not self.lm}
        opened = {key: open_model(lm).lm for key, lm in others.items()}
        self._stored_lms = [opened.get(id(lm)) for lm in self._lms]

    def identity(self) -> dict[str, Any]:
        state = program_state(self._student)
        ours = state.pop("metadata")["stepdial"]
        settings = json.dumps([(lm.model, generation_options(lm)) for lm in self._lms], default=str, sort_keys=True)
        return {
            "program": digest([state, ours, self._which]),
            "adapter": type(self._calling.adapter or dspy.XMLAdapter()).__name__,
            "LM settings": digest(settings),
        }

    def program(self, parts: Parts, model: Model) -> dspy.Module:
        program = _with_lms(self._with_parts(parts), self._stored_lms)
        target = self._target(program)
        # A paid model with no token limit is given one. It goes on the program, which then ships as it was measured.
        request = build_request(model.lm, "?", {**target.config, **self._calling.options.get("config", {})})
        if request.config.max_tokens is None and (limit := model.limit_for(request)):
            target.update_config(max_tokens=model.own_limit(limit))
        return program

    @property
    def own_demos(self) -> tuple[Demo, ...]:
        return tuple(map(self.fields.read, self._target(self._as_given).demos))

    def shipped(self, measured: Prompt) -> dspy.Module:
        """A copy of a measured program, with the user's own LMs and the token limits that it was measured with."""
        program = _with_lms(measured.program.deepcopy(), self._bound_lms)
        for predictor in _all_predictors(program):
            predictor.config = as_measured(predictor.config)
        return program

    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program(**self.examples.behind(question).inputs())

    def rehearse(self, program: dspy.Module) -> None:
        self._calling.call(self._target(program))

    def demo_from(self, question: Question, drafter: dspy.Module, output: Output) -> Demo | None:
        return self._bootstrapped(drafter, output, drafted_demo)

    def own_demo_from(self, question: Question, program: dspy.Module, output: Output) -> Demo | None:
        return self._bootstrapped(program, output, Demo.word_for_word)

    def question_of(self, demo: Demo) -> Question | None:
        return self.examples.question_of(demo)

    def _bootstrapped(
        self, program: dspy.Module, output: Output, make: Callable[[str, str, str], Demo | None]
    ) -> Demo | None:
        """Make a demo of the predictor's part in a run of the whole program, as BootstrapFewShot does."""
        target, trace = self._target(program), output.trace or ()
        turn = next(({**inputs, **outputs} for predictor, inputs, outputs in trace if predictor is target), None)
        if turn is None:
            return None
        example = {name: value for name, value in turn.items() if name in target.signature.fields}
        read = self.fields.read(example)
        demo = make(read.question, str(example[self.fields.reasoning]), read.answer)
        return demo and self.examples.remember(demo, example)

    @property
    def _lms(self) -> list[dspy.LM]:
        return [lm or self._configured_lm for lm in self._bound_lms]

    def _target(self, program: dspy.Module) -> dspy.Predict:
        return find_predictor(program, *self._which)[0]

    def _with_parts(self, parts: Parts) -> dspy.Module:
        program = (self._as_given if parts.reference == AS_GIVEN else self._student).deepcopy()
        target = self._target(program)
        if parts.reference != AS_GIVEN:
            # On their own, the predictor's demos that have no reasoning would teach the model to give none.
            target.demos = self.examples.as_demos(parts.demos) if parts.demos else []
        if parts.hint:
            target.signature = target.signature.with_instructions(f"{target.signature.instructions}\n{parts.hint}")
        # Repeats need a temperature above 0, and the predictor may have one of its own.
        own = {"temperature": target.config["temperature"]} if target.config.get("temperature") else {}
        target.update_config(**{**parts.config, **own})
        return program

    def _request(self, parts: Parts) -> dict[str, Any]:
        return unsent_request(self._target(self._with_parts(parts)), self._calling, self.lm)

    def _as_a_candidate(self) -> Candidate:
        """The program as given, under the name of another candidate if that one sends the same request."""
        given, demos = self._request(Parts((), reference=AS_GIVEN)), self.examples.splits.demos
        if given == self._request(Parts(())):
            return reference(ZERO_SHOT_COT)
        return Candidate() if given == self._request(Parts(demos)) else reference(AS_GIVEN)

    def _checked_inputs(self) -> tuple[str, ...]:
        if self._calling.binds_an_lm:
            raise BadInput(
                "forward chooses an LM of its own, whose calls would escape the budget and the reply store. Bind it "
                "to the predictor instead: self.solve.set_lm(lm)."
            )
        splits = self.examples.splits
        first = (*splits.demos, *(Demo(q.text, (), q.answer) for q in splits.to_draft))[0]
        target = self._target(self._with_parts(Parts((Demo(first.question, _MARKED_STEPS, first.answer),))))
        sent = json.dumps(unsent_request(target, self._calling, self.lm))
        if not all(step.text in sent for step in _MARKED_STEPS):
            cause = "forward passes demos= of its own" if "demos" in self._calling.options else "the adapter drops it"
            raise BadInput(
                f"Reasoning in the demos would never reach the model: {cause}. The request must show the "
                f"{self.fields.reasoning!r} field of the predictor's demos in full."
            )
        return slot_names(target, self._calling, self.lm)


def _all_predictors(program: dspy.Module) -> list[dspy.Predict]:
    """Every predictor, including those of compiled parts, which `predictors()` leaves out."""
    return [predictor for _, predictor in program.named_sub_modules(type_=dspy.Predict)]


def _with_lms(program: dspy.Module, lms: Sequence[dspy.LM | None]) -> dspy.Module:
    for predictor, lm in zip(_all_predictors(program), lms, strict=True):
        predictor.lm = lm
    return program
