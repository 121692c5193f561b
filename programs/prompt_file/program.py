"""The DSPy program that sends a prompt file word for word."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dspy

from programs.adapter import known_answers
from programs.prompt_file.changes import changes
from programs.prompt_file.file import PromptFile
from programs.prompt_file.passthrough import PASSED, Passthrough
from programs.prompt_file.replies import FORMATS, ProseFormat, ReplyFormat, ReplyParts
from programs.prompt_file.replies.json_format import closing_object
from programs.transcript import text_of
from stepdial.answers import Kind, canonical, extract
from stepdial.errors import BadInput
from stepdial.files import inside
from stepdial.migration import is_a_plain_prompt_file
from stepdial.models.embedded.prompts import asking_about
from stepdial.models.model import Model
from stepdial.models.sending import check_sendable, reply_to, request_for
from stepdial.models.verbatim import LIMITS, body_in
from stepdial.models.wire import WIRE_FORMATS, Api
from stepdial.tasks import Question
from stepdial.text.objects import field_named, leaves, object_of, written

_OUR_FILES = ("program.json", "about.json", "holdout.json")


class PromptFileProgram(dspy.Module):
    """Fills in the file's variables, which are its keyword arguments, and sends it to the configured LM.

    A prediction has the whole `reply`, its `reasoning`, and its `answer`, which is "" if the reply breaks the format.
    `overrides` are settings that are sent in place of the file's. `original` is the file that a sweep began with.
    """

    def __init__(
        self,
        file: PromptFile,
        replies: ReplyFormat,
        kind: Kind = "text",
        labels: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
        original: PromptFile | None = None,
    ) -> None:
        super().__init__()
        self.file, self.replies, self.kind, self.labels = file, replies, kind, list(labels)
        self.overrides, self.original = dict(overrides or {}), original or file

    @property
    def settings(self) -> dict[str, Any]:
        limit = self.file.wire.limit
        return self.file.settings | {limit if key == "max_tokens" else key: v for key, v in self.overrides.items()}

    @property
    def file_name(self) -> str:
        """In a prompt folder."""
        return f"prompt-{self.file.name}" if self.file.name.lower() in _OUR_FILES else self.file.name

    def forward(self, /, **values: Any) -> dspy.Prediction:
        return self.ask(values)

    def ask(self, values: Mapping[str, Any]) -> dspy.Prediction:
        if missing := [name for name in self.file.variables if name not in values]:
            raise BadInput(f"This prompt takes {', '.join(self.file.variables)}, and {missing[0]} is missing.")
        passed, texts = Passthrough.among(values), [str(value) for name, value in values.items() if name != PASSED]
        with asking_about(texts):
            reply = self.send(passed.around(self.file.filled(values)), passed.settings)
        parts, question = self.parts(reply), "\n".join(texts)
        answer = self.answer_in(parts, self.choices_in(question))
        return dspy.Prediction(reply=reply, reasoning=parts.reasoning if parts else "", answer=answer or "")

    async def aforward(self, /, **values: Any) -> dspy.Prediction:
        return await asyncio.to_thread(self.ask, values)

    def values(self, question: Question) -> dict[str, str]:
        """A built-in dataset has no columns, and its question fills the one variable."""
        names = self.file.variables
        if all(name in question.fields for name in names):
            return {name: question.fields[name] for name in (*names, PASSED) if name in question.fields}
        if len(names) > 1:
            raise BadInput(f"A dataset fills one variable, and the prompt has {', '.join(names)}. Use a sheet.")
        return {names[0]: question.text}

    def send(self, messages: list[dict[str, Any]], own_settings: Mapping[str, Any] = {}) -> str:
        if (lm := dspy.settings.lm) is None:
            raise BadInput("No LM is configured. Call dspy.configure(lm=dspy.LM(...)) first.")
        return reply_to(lm, *self.request(messages, own_settings))

    def request(
        self, messages: list[dict[str, Any]], own_settings: Mapping[str, Any] = {}
    ) -> tuple[dict[str, Any], Api]:
        """The body that sends these messages, with no model in it, and the API that it is written for."""
        return _request(self.file, messages, {**self.settings, **own_settings})

    @property
    def chat_settings(self) -> dict[str, Any]:
        """The settings as Chat Completions spells them. Raises BadInput if the file cannot be translated."""
        body, api = self.request(self.file.messages)
        return WIRE_FORMATS["chat"].settings(WIRE_FORMATS[api].as_chat(body))

    def translation_for(self, model: Model) -> str | None:
        """A note if the model is not sent the file as it is written. Raises BadInput if it cannot be sent at all."""
        body, api = self.request(self.file.messages)
        if (sent := body_in(request_for(model.lm, body, api))) == body:
            return None
        if sent is None:
            return (
                f"DSPy translates {self.file.name} into the provider's own API. With --base-url, it is sent as it is."
            )
        return (
            f"{self.file.name} is a {WIRE_FORMATS[api].title} request, and is translated for {model.name}, which is "
            f"asked through {WIRE_FORMATS[model.api].title}. The shipped file keeps its own form."
        )

    def parts(self, reply: str) -> ReplyParts | None:
        return self.replies.parts(self.whole(reply))

    def whole(self, reply: str) -> str:
        """The reply with its start. A prompt that ends in an assistant's turn has begun the reply itself."""
        last = self.file.messages[-1]
        begun = text_of(last) if last["role"] == "assistant" else ""
        return begun + reply if begun and self.replies.parts(begun + reply) else reply

    def answer_in(self, parts: ReplyParts | None, choices: Mapping[str, str] | None) -> str | None:
        """Text in a place of its own is taken as it stands, as the user's parser would take it."""
        if parts is None:
            return None
        has_a_place = self.replies.answer or self.replies.is_whole
        is_an_object = not choices and closing_object(parts.answer)
        if not has_a_place and ((isinstance(self.replies, ProseFormat) and not is_an_object) or self.kind != "text"):
            return extract(parts.answer, self.kind, choices)
        return canonical(parts.answer, self.kind, choices) or extract(parts.answer, self.kind, choices)

    def golds_by_place(self, gold: str) -> dict[str, str]:
        """Each single value that a right reply has, by its field, tag or label. "" is for an answer with no place."""
        if self.kind != "object":
            return {self.replies.answer or "": gold} if gold else {}
        return {
            field_named(name, self.replies.fields) or name: written(value)
            for name, value in leaves(object_of(gold)).items()
            if value != "" and not isinstance(value, list | dict)
        }

    def choices_in(self, question: str) -> Mapping[str, str] | None:
        return known_answers(self.kind, question, self.labels)

    def diff(self) -> list[str]:
        """What the file changes in the original, and the settings that go beside it. A limit is for measuring."""
        beside = {name: value for name, value in self.overrides.items() if name not in (*LIMITS, "temperature")}
        return changes(self.original, self.file, self.file.settings | beside)

    def saved_form(self) -> dict[str, Any]:
        name = next(name for name, each in FORMATS.items() if type(self.replies) is each)
        return {
            "file": asdict(self.file),
            "original": self.original.saved,
            "replies": {"format": name, **asdict(self.replies)},
            "kind": self.kind,
            "labels": self.labels,
            "overrides": self.overrides,
        }

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], folder: Path | None = None) -> PromptFileProgram:
        """The file in a prompt `folder` counts, and not the copy that was saved, since its user may have edited it."""
        name, encoding, replies = Path(saved["file"]["name"]).name, saved["file"]["encoding"], dict(saved["replies"])
        reading = saved["file"].get("api"), is_a_plain_prompt_file(saved["file"])
        file, original = (
            PromptFile(name, text, encoding, *reading) for text in (saved["file"]["saved"], saved["original"])
        )
        replied = FORMATS[replies.pop("format")](**replies)
        program = cls(file, replied, saved["kind"], saved["labels"], saved["overrides"], original)
        if folder and (folder / program.file_name).is_file():
            path = inside(folder, program.file_name)
            program.file = PromptFile.read(path, None if "utf" in encoding else encoding, *reading)
        return program


def prompt_file_in(state: Mapping[str, Any], folder: Path | None = None) -> PromptFileProgram | None:
    """The program in the content of a `program.json`, if it is that of a prompt file."""
    saved = state["metadata"]["stepdial"].get("prompt_file")
    return PromptFileProgram.from_saved(saved, folder) if saved else None


def check_sendable_to(model: str | None, file: PromptFile) -> None:
    """Raise BadInput, with no call and no key, if a sweep could not send the file to the model of this name."""
    check_sendable(model, *_request(file, file.messages, file.settings))


def _request(file: PromptFile, messages: list[dict[str, Any]], settings: dict[str, Any]) -> tuple[dict[str, Any], Api]:
    wire = file.wire
    if wire.api in ("chat", "completions"):
        return {"messages": messages, **settings}, "chat"
    texts = {key: value for key, value in file.body.items() if key in (wire.system, wire.turns)}
    if wire.api == "messages" and messages[0]["role"] == "system":
        texts[wire.system] = messages[0]["content"]  # A logged request may have one where its template has none.
    return wire.with_messages(texts, messages) | settings, wire.api
