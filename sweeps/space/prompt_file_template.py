"""A user's own prompt file, in which the dials change the demos' reasoning, their number and a hint, and no more."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy

from programs.prompt_file.demos.cues import asks_for_brevity, asks_for_length, asks_for_steps
from programs.prompt_file.demos.rewriting import Rewrite, rewritten
from programs.prompt_file.demos.shots import Shot, asking_in, rules_in, shots_in
from programs.prompt_file.jinja import rendered
from programs.prompt_file.program import PromptFileProgram
from programs.references import AS_GIVEN, ZERO_SHOT, ZERO_SHOT_COT
from programs.transcript import transcript
from stepdial.demos import Demo
from stepdial.digest import digest
from stepdial.models.model import Model
from stepdial.models.thinking import EXTRA, with_options
from stepdial.models.verbatim import LIMITS
from stepdial.tasks import Question
from stepdial.tasks.task import variables_as_text
from stepdial.tasks.wording import quoted
from sweeps.space.dial import Parts
from sweeps.space.dials.hint import HINTS, MORE_STEPS, STEP_BY_STEP
from sweeps.space.dials.reference import reference
from sweeps.space.template import Output, Template, drafted_demo

DRAFTING_HINT = "Reason step by step before you answer, briefly, in plain sentences."
# They are for measuring, and so are sent but not written into the file.
_DECODING = ("max_tokens", "temperature")


class PromptFileTemplate(Template):
    """Makes edited copies of a prompt file. `given` sends the file as it is, and `demos` are those found in it."""

    is_users_own = True
    baseline_title = "the prompt as given"
    needs_drafts = False

    def __init__(self, given: PromptFileProgram) -> None:
        self.given, self.inputs = given, given.file.variables
        self.asking = asking_in(given.file)
        self.shots = {shot: demo for shot in shots_in(given.file, self.asking) if (demo := self._demo_in(shot))}
        self.demos = tuple(self.shots.values())
        self._rules = rules_in(given.file, [*self.shots])
        self.can_reason = given.replies.has_room
        self.references = (ZERO_SHOT_COT if self.can_reason else ZERO_SHOT,)
        # A demo shows only the message that asks. One made of a logged call would show one user's text to all others.
        self.can_add_demos = (
            self.can_reason and {*self.inputs} <= {*self.asking.variables} and not given.file.is_from_a_log
        )
        self.drafts = self.can_add_demos and not any(demo.steps for demo in self.demos)
        if self.drafts:
            self.baseline = reference(AS_GIVEN)
        # By a demo's question and reply, as one question may be both a drafted demo and one of the model's own.
        self._drafts: dict[tuple[str, str], tuple[Question, Demo, str]] = {}

    def identity(self) -> dict[str, Any]:
        file, saved = self.given.file, self.given.saved_form()
        return {
            "--prompt": digest([file.messages, self.given.settings]),
            "--answer-field": saved["replies"]["answer"],
            "--reasoning-field": saved["replies"]["reasoning"],
        }

    def program(self, parts: Parts, model: Model) -> PromptFileProgram:
        given = self.given
        # Repeats need a temperature above 0, and the file may have one of its own.
        overrides = {name: parts.config[name] for name in _DECODING if name in parts.config and not self._has(name)}
        settings = {name: value for name, value in parts.config.items() if name not in (*_DECODING, EXTRA)}
        extra = parts.config.get(EXTRA, {})
        settings |= with_options({name: given.settings[name] for name in extra if name in given.settings}, extra)
        if model.in_process and not self._has("max_tokens"):
            limit = model.own_limit(model.profile.reply_limit + settings.get("thinking_token_budget", 0))
            overrides.setdefault("max_tokens", limit)
        replies, added = ({}, []) if parts.reference == AS_GIVEN else self._demo_changes(parts.demos)
        hint = given.replies.hint(parts.hint) if parts.hint else ""
        # A file that names a model comes back with the name of the one that was measured.
        is_misnamed = given.file.model and given.file.model not in (model.name, model.served_as)
        renamed = {"model": model.served_as} if is_misnamed else {}
        keeps_cues = bool(hint) or not self._drops_the_reasoning(parts)
        file = rewritten(given.file, self.asking, Rewrite(replies, added, hint, settings | renamed, keeps_cues))
        # A list of messages, or a text, has no place for a setting.
        overrides |= {name: value for name, value in settings.items() if file.settings.get(name) != value}
        kept = {name: value for name, value in given.overrides.items() if name not in settings}
        return PromptFileProgram(file, given.replies, given.kind, given.labels, kept | overrides, given.file)

    def contradiction(self, parts: Parts) -> str | None:
        if self._drops_the_reasoning(parts):
            rule = parts.hint or asks_for_steps(self._rules)
        elif parts.hint == HINTS[MORE_STEPS]:
            rule = asks_for_brevity(self._rules)
        else:
            rule = asks_for_length(self._rules) if parts.hint not in ("", HINTS[STEP_BY_STEP]) else None
        return f"it would contradict {quoted(rule, 80)}" if rule else None

    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        return program.ask(self.given.values(question))

    def rehearse(self, program: dspy.Module) -> None:
        """Send the file unfilled, since a placeholder would decide the template's conditions."""
        program.send(program.file.messages)

    def drafter(self, model: Model, config: Mapping[str, Any]) -> dspy.Module:
        return self.program(Parts((), config, hint=DRAFTING_HINT), model)

    def demo_from(self, question: Question, drafter: dspy.Module, output: Output) -> Demo | None:
        parts = self.given.replies.parts(reply := self._as_shown(output.reply))
        demo = drafted_demo(question.text, parts.reasoning, question.answer) if parts and parts.span else None
        if demo and self.drafts:
            self._drafts.setdefault((demo.question, demo.reply), (question, demo, reply))
        return demo

    def own_demo_from(self, question: Question, program: dspy.Module, output: Output) -> Demo | None:
        reply = self._as_shown(output.reply)
        if (parts := self.given.replies.parts(reply)) is None or not self.can_add_demos:
            return None
        demo = replace(Demo.word_for_word(question.text, parts.reasoning, question.answer), reply=reply)
        self._drafts.setdefault((demo.question, reply), (question, demo, reply))
        return demo

    def question_of(self, demo: Demo) -> Question | None:
        if drafted := self._drafts.get((demo.question, demo.reply)):
            return drafted[0]
        shot = next((shot for shot, own in self.shots.items() if own.question == demo.question), None)
        values = self.asking.values_in(shot.asked, shot.parts) if shot else None
        return Question(demo.question, demo.answer, fields=values) if values and {*values} >= {*self.inputs} else None

    def fixed_tokens(self, model: Model) -> float:
        return model.count_tokens(transcript({"messages": self.program(Parts(()), model).file.messages}))

    def notes_on(self, model: Model) -> Iterator[str]:
        name = self.given.file.name
        yield f"A reply is read as {self.given.replies.describe()}."
        if translation := self.given.translation_for(model):
            yield translation
        if model.in_process:
            taken = (*LIMITS, *model.supported_params, "top_k")
            if unused := [key for key in self.given.chat_settings if key not in taken]:
                held = ", so nothing holds a reply to the format" * ("response_format" in unused)
                yield f"The in-process model takes no {' or '.join(unused)}{held}. The shipped file keeps the setting."
        if not self._has("max_tokens") and (model.paid or model.in_process):
            yield f"{name} sets no limit on a reply, so one is added while measuring. --max-tokens sets it."

    def without_demos(self, questions: Sequence[Question]) -> list[Question]:
        """The questions that the prompt does not already show with their answers."""
        names = self.asking.variables
        shown = [(_squeezed(shot.asked), self.asking.values_in(shot.asked, shot.parts)) for shot in self.shots]

        def is_shown(question: Question) -> bool:
            values = self.given.values(question)
            texts = {name: _squeezed(values[name]) for name in names}
            for asked, known in shown:
                if not all(text in asked for text in texts.values()):
                    continue
                if known is not None and all(_squeezed(known[name]) == text for name, text in texts.items()):
                    return True
                # A demo that is worded in its own way is the row if it is mostly made of the row's cells.
                if known is None and (
                    2 * sum(map(len, texts.values())) >= len(asked)
                    or _squeezed(rendered(self.asking.template, values)) == asked
                ):
                    return True
            return False

        return [question for question in questions if not (names and shown and is_shown(question))]

    def _has(self, setting: str) -> bool:
        return any(map(self.given.settings.get, LIMITS if setting == "max_tokens" else [setting]))

    def _drops_the_reasoning(self, parts: Parts) -> bool:
        """Whether the demos give their answers alone, as the user's own do not."""
        is_as_given = self.drafts and {*parts.demos} <= {*self.demos}
        return self.can_reason and bool(parts.demos) and not is_as_given and not any(d.steps for d in parts.demos)

    def _as_shown(self, reply: str) -> str:
        """A reply as a demo shows it: with the start that the prompt gave it, and the ending that was its stop."""
        replies = self.given.replies
        reply = replies.completed(self.given.whole(reply)).strip()
        like = next(iter(self.shots), None)
        return reply + (like.reply.removeprefix(replies.completed(like.reply)) if like and replies.stops else "")

    def _asked(self, values: Mapping[str, str]) -> str:
        """The question of a new demo, laid out as the old ones are."""
        like = next(iter(self.shots), None)
        if like and like.block:
            return self.asking.asked_like(like.asked, like.parts, values)
        asked: str = rendered(self.asking.template, values)
        cue = self.given.replies.cue
        return asked.rstrip().removesuffix(cue).rstrip() if cue and not like else asked

    def _demo_in(self, shot: Shot) -> Demo | None:
        """The demo in a shot. A turn in another format, such as "Understood.", is none and stays where it is."""
        if (parts := self.given.replies.parts(shot.reply)) is None:
            return None
        values = self.asking.values_in(shot.asked, shot.parts)
        question = variables_as_text(values) if values else shot.asked
        answer = self.given.answer_in(parts, self.given.choices_in(shot.asked))
        return Demo.from_text(question, parts.reasoning, answer) if answer else None

    def _demo_changes(self, demos: Sequence[Demo]) -> tuple[dict[Shot, str | None], list[tuple[str, str]]]:
        replies: dict[Shot, str | None] = dict.fromkeys(self.shots)
        added = []
        for demo in demos:
            same = (s for s, own in self.shots.items() if (own.question, own.answer) == (demo.question, demo.answer))
            if not demo.reply and (shot := next((shot for shot in same if replies[shot] is None), None)):
                replies[shot] = self._with_steps(shot.reply, self.shots[shot], demo)
            elif drafted := self._drafts.get((demo.question, demo.reply)):
                question, draft, reply = drafted
                added.append((self._asked(self.given.values(question)), self._with_steps(reply, draft, demo)))
            else:
                added.append((demo.question, self._with_steps(self.given.replies.bare_reply(demo.answer), None, demo)))
        return replies, added

    def _with_steps(self, reply: str, before: Demo | None, demo: Demo) -> str:
        if before and before.reasoning == demo.reasoning:
            return reply
        return self.given.replies.with_steps(reply, demo.text.splitlines())


def _squeezed(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
