"""A user's own DSPy program, examples and metric as the subject of a sweep."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dspy
from dspy.lm15 import Request

from programs.references import ZERO_SHOT_COT
from programs.rehearsal import dry_run, slot_names, unsent_request
from programs.saving import program_state
from stepdial.demos import Demo, Step
from stepdial.digest import digest
from stepdial.errors import BadInput
from stepdial.models.dspy_compat import build_request, generation_options
from stepdial.models.model import Model
from stepdial.tasks import Question
from strategies.binding import find_predictor, make_reasoning_plain
from sweeps.candidates.examples import Examples
from sweeps.models import Models
from sweeps.scoring.drafting import demo_from_reply, finished_reply, own_or_drafted
from sweeps.scoring.metric import Scorer
from sweeps.subject import Grade
from sweeps.watcher import Watcher

_MARKED_STEPS = (Step("Stepdial marks the first step."), Step("Stepdial marks the last step."))


class ProgramSubject:
    """Making one calls no model, and refuses a program whose demos' reasoning would never reach one."""

    kind = "metric"
    reader = steering_reader = "metric"
    references: Sequence[str] = (ZERO_SHOT_COT,)
    brings_own_decoding = True
    auto_cot = False
    dataset: str | None = None

    def __init__(
        self,
        student: dspy.Module,
        scorer: Scorer,
        trainset: Sequence[dspy.Example],
        valset: Sequence[dspy.Example] | None,
        *,
        predictor: str | None,
        reasoning_field: str | None,
        seed: int,
    ) -> None:
        self.name = type(student).__name__
        self._scorer, self._which = scorer, (predictor, reasoning_field)
        self._configured_lm = dspy.settings.lm
        self.lm: dspy.LM = find_predictor(student, *self._which)[0].lm or self._configured_lm
        # The LMs are kept apart, so that each copy of the program does not copy them and their histories.
        self._bound_lms = [each.lm for each in _all_predictors(student)]
        if not all(isinstance(lm or self._configured_lm, dspy.BaseLM) for lm in self._bound_lms):
            raise BadInput("No LM is configured. Call dspy.configure(lm=dspy.LM(...)) first.")
        self._student = _with_lms(student.deepcopy(), [None] * len(self._bound_lms))
        self._stored_lms: list[dspy.LM | None] = [None] * len(self._bound_lms)

        target, self._fields = find_predictor(self._student, *self._which)
        self._examples = Examples(self.name, target.demos, self._fields, trainset, valset, seed)
        self.splits = self._examples.splits
        notes = list(self._examples.notes)
        if make_reasoning_plain(target, self._fields.reasoning):
            notes.append(
                f"The {self._fields.reasoning!r} field is a plain string at every length, 0 too, so that the demos' "
                "reasoning reaches the model. Load saved state with programs.load(folder, into=program), or into "
                "ChainOfThought(..., rationale_field_type=str)."
            )
        self._calling = dry_run(self._student, *self._which, inputs=dict(self._examples.sample.inputs()))
        self.calls_per_question = self._calling.calls
        self.inputs: Sequence[str] = self._checked_inputs()
        if self._calling.given is None:
            notes.append(
                "A dry run of forward did not reach the predictor, so the saved prompts assume the configured adapter."
            )
        elif not self.inputs:
            notes.append("The adapter reshapes its inputs, so only the DSPy export gives exactly the measured prompt.")
        self.notes: Sequence[str] = notes

    def attach(self, open_model: Callable[[dspy.LM], Model]) -> None:
        lms = [lm or self._configured_lm for lm in self._bound_lms]
        others = {id(lm): lm for lm in lms if lm is not self.lm}
        opened = {key: open_model(lm).lm for key, lm in others.items()}
        self._stored_lms = [opened.get(id(lm)) for lm in lms]

    def identity(self) -> dict[str, Any]:
        state = program_state(self._student)
        ours = state.pop("metadata")["stepdial"]
        questions = (*self.splits.to_draft, *self.splits.search_order)
        lms = [lm or self._configured_lm for lm in self._bound_lms]
        settings = json.dumps([(lm.model, generation_options(lm)) for lm in lms], default=str, sort_keys=True)
        demos = [(demo.question, demo.reasoning, demo.answer) for demo in self.splits.demos]
        return {
            "program": digest([state, ours, self._which]),
            "adapter": type(self._calling.adapter or dspy.XMLAdapter()).__name__,
            "LM settings": digest(settings),
            "examples": digest([demos, [(q.text, q.answer) for q in questions], self.splits.max_holdout]),
            "metric": self._scorer.name,
        }

    def base_demos(self, models: Models, watcher: Watcher) -> tuple[Demo, ...]:
        return own_or_drafted(self, models, watcher)

    def draft(self, question: Question, model: Model, config: Mapping[str, Any]) -> Demo | None:
        """As BootstrapFewShot does: run the whole program, and keep what the predictor did if the metric is met."""
        program, predictions = self.program((), model, config), []
        target = self._target(program)
        # Demos with no reasoning would teach the model to give none.
        target.demos = []
        with dspy.context(trace=[]):
            finished = finished_reply(lambda: predictions.append(self.ask(program, question)))
            trace = list(dspy.settings.trace)
        turns = [(inputs, outputs) for predictor, inputs, outputs in trace if predictor is target]
        if not (finished and turns) or self._score(question, predictions[0], trace) < 1:
            return None
        example = {
            name: value for name, value in {**turns[0][0], **turns[0][1]}.items() if name in target.signature.fields
        }
        read = self._fields.read(example)
        demo = demo_from_reply(Question(read.question, read.answer), str(example[self._fields.reasoning]))
        if demo:
            self._examples.remember(demo, example)
        return demo

    def program(self, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        program = _with_lms(self._with_demos(demos, config), self._stored_lms)
        target = self._target(program)
        # A paid model with no token limit is given one. It goes on the program, which then ships as it was measured.
        request = build_request(model.lm, "?", {**target.config, **self._calling.options.get("config", {})})
        body = model.request_body(request)
        if request.config.max_tokens is None and (limit := body.get("max_tokens") or body.get("max_completion_tokens")):
            target.update_config(max_tokens=limit)
        return program

    def reference(self, name: str, demos: Sequence[Demo], model: Model, config: Mapping[str, Any]) -> dspy.Module:
        program = self.program((), model, config)
        self._target(program).demos = []
        return program

    def shipped(self, measured: dspy.Module) -> dspy.Module:
        """A measured program under the user's own LMs."""
        return _with_lms(measured.deepcopy(), self._bound_lms)

    def ask(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program(**self._examples.behind(question).inputs())

    def request_for(self, preview: Request, question: Question) -> Request | None:
        """The metric needs the program's own prediction, so the program always runs."""
        return None

    def grade(self, question: Question, prediction: dspy.Prediction | None, reply: str) -> Grade:
        if prediction is None:
            return Grade(None, 0.0, 0.0, reply)
        score = self._score(question, prediction)
        outputs = dict(prediction.items()) if isinstance(prediction, dspy.Example) else {"output": prediction}
        reasoning = str(outputs.pop(self._fields.reasoning, None) or reply)
        return Grade("; ".join(map(str, outputs.values())), score, score, reasoning)

    def rehearse(self, program: dspy.Module) -> None:
        self._calling.call(self._target(program))

    def _target(self, program: dspy.Module) -> dspy.Predict:
        return find_predictor(program, *self._which)[0]

    def _with_demos(self, demos: Sequence[Demo], config: Mapping[str, Any]) -> dspy.Module:
        program = self._student.deepcopy()
        target = self._target(program)
        target.demos = self._examples.as_demos(demos)
        # Repeats need a temperature above 0, and the predictor may have one of its own.
        target.update_config(**{name: value for name, value in config.items() if not target.config.get(name)})
        return program

    def _checked_inputs(self) -> tuple[str, ...]:
        if self._calling.binds_an_lm:
            raise BadInput(
                "forward chooses an LM of its own, whose calls would escape the budget and the reply store. Bind it "
                "to the predictor instead: self.solve.set_lm(lm)."
            )
        first = (*self.splits.demos, *(Demo(q.text, (), q.answer) for q in self.splits.to_draft))[0]
        target = self._target(self._with_demos([Demo(first.question, _MARKED_STEPS, first.answer)], {}))
        sent = json.dumps(unsent_request(target, self._calling, self.lm))
        if not all(step.text in sent for step in _MARKED_STEPS):
            cause = "forward passes demos= of its own" if "demos" in self._calling.options else "the adapter drops it"
            raise BadInput(
                f"Reasoning in the demos would never reach the model: {cause}. The request must show the "
                f"{self._fields.reasoning!r} field of the predictor's demos in full."
            )
        return slot_names(target, self._calling, self.lm)

    def _score(self, question: Question, prediction: dspy.Prediction, trace: list[Any] | None = None) -> float:
        # A metric that asks a judge gets the configured LM, whichever the program ran under.
        with dspy.context(lm=self._configured_lm):
            return self._scorer(self._examples.behind(question), prediction, trace)


def _all_predictors(program: dspy.Module) -> list[dspy.Predict]:
    """Unlike `predictors()`, this includes those of compiled parts, which also make calls."""
    return [predictor for _, predictor in program.named_sub_modules(type_=dspy.Predict)]


def _with_lms(program: dspy.Module, lms: Sequence[dspy.LM | None]) -> dspy.Module:
    for predictor, lm in zip(_all_predictors(program), lms, strict=True):
        predictor.lm = lm
    return program
