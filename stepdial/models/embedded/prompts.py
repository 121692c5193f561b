"""Turning messages into tokens, and finding the part that other questions share."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput, ModelError, first_line, setting
from stepdial.models.embedded.job import ThinkingBlock
from stepdial.models.embedded.source import Source

if TYPE_CHECKING:
    from dspy.lm15 import Request

Turns = list[dict[str, str]]

# transformers imports its parts lazily, and fails when two threads start that at once.
IMPORTING = threading.Lock()

_NEXT_QUESTION = "\n\nQ: "
_THINK, _END_OF_THINKING = "<think>", "</think>"
_MARK = "\ue000question\ue000"
_WINDOW_NAMES = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")
_WINDOW_IF_UNSTATED = 8192
# Some chat templates print today's date. It is not in a stored reply's key, so it must never change.
_TODAY = {f"%{code}": datetime(2025, 10, 15, 12).strftime(f"%{code}") for code in "aAbBcdDeFHIjmMpSTxXyYzZ"}
# transformers hands a template plain data and no functions, so the clock is replaced in the template's own language.
_STOPPED_CLOCK = (
    "{% macro strftime_now(format) %}{% set date = namespace(text=format.replace('%-', '%')) %}"
    "{% for code, part in stepdial_today.items() %}{% set date.text = date.text.replace(code, part) %}{% endfor %}"
    "{{ date.text }}{% endmacro %}\n"
)
_asked: ContextVar[tuple[str, ...]] = ContextVar("stepdial_asked", default=())


@contextmanager
def asking_about(values: Iterable[str]) -> Iterator[None]:
    """Name the texts that change with the question, so that demos before them in the same message are read once."""
    token = _asked.set(tuple(filter(None, map(str.strip, values))))
    try:
        yield
    finally:
        _asked.reset(token)


class Prompter:
    """A model's tokenizer and text conventions. Safe to call from many threads."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = threading.RLock()

    @cached_property
    def has_chat_template(self) -> bool:
        in_settings = self._source.settings("tokenizer_config.json").get("chat_template")
        return bool(in_settings) or (self._source.folder / "chat_template.jinja").exists()

    @cached_property
    def window(self) -> int:
        config = self._source.text_settings
        return next((int(config[name]) for name in _WINDOW_NAMES if config.get(name)), _WINDOW_IF_UNSTATED)

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        with self._lock:
            named = [self._tokenizer.eos_token_id]
        named += [self._source.settings(file).get("eos_token_id") for file in ("generation_config.json", "config.json")]
        return frozenset(t for ids in named if ids is not None for t in (ids if isinstance(ids, list) else [ids]))

    def count(self, text: str) -> int:
        with self._lock:
            if self._counter is None:
                return len(self._encode(text, add_start=False))
            return len(self._counter.encode(_encodable(text), add_special_tokens=False))

    def decode(self, tokens: list[int]) -> str:
        with self._lock:
            return self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def encode_reply(self, text: str) -> list[int]:
        """A reply's tokens: alone, as it was decoded, and with the name of a special token read as plain text."""
        with self._lock:
            return self._encode(text, add_start=False, split_special_tokens=True)

    def thinking(self, budget: int | None) -> ThinkingBlock:
        with self._lock:
            if not (self.has_chat_template and _END_OF_THINKING in self._tokenizer.get_chat_template()):
                raise BadInput(
                    f"{self._source.name} has no thinking to turn on: its chat template has no {_THINK} block. Drop "
                    f"{setting('thinking')}, or use a model such as hf/HuggingFaceTB/SmolLM3-3B."
                )
            end, cut = (self._encode(text, add_start=False) for text in (_END_OF_THINKING, f"\n{_END_OF_THINKING}\n"))
        return ThinkingBlock(tuple(end), tuple(cut), budget)

    def split(self, turns: Turns, *, raw: bool, thinks: bool = False) -> tuple[tuple[int, ...], list[int]]:
        """The prompt's tokens, as the prefix that other questions share and the rest."""
        with self._lock:
            if raw:
                text = "\n\n".join(turn["content"] for turn in turns)
                shared = _before_the_question(text) or text.rpartition(_NEXT_QUESTION)[0]
            else:
                text = self._render(turns, thinks)
                marked = {**turns[-1], "content": _before_the_question(turns[-1]["content"]) + _MARK}
                shared = self._render([*turns[:-1], marked], thinks).rpartition(_MARK)[0]
                # Opened for the model, which would otherwise copy the demos and not think.
                if thinks and not text.rstrip().endswith(_THINK):
                    text += f"{_THINK}\n"
            tokens = self._encode(text, add_start=raw)
            # The last shared token may merge with what follows, so it goes with the question.
            candidates = self._encode(shared, add_start=raw)[:-1]
        if not tokens:
            raise BadInput("The prompt is empty.")
        cut = 0
        while cut < min(len(candidates), len(tokens) - 1) and candidates[cut] == tokens[cut]:
            cut += 1
        return tuple(tokens[:cut]), tokens[cut:]

    def _encode(self, text: str, *, add_start: bool, **options: bool) -> list[int]:
        return self._tokenizer.encode(_encodable(text), add_special_tokens=add_start, verbose=False, **options)

    def _render(self, turns: Turns, thinks: bool) -> str:
        from jinja2 import TemplateError

        try:
            # Hidden thinking is off unless it is asked for: the reasoning under test is the visible one.
            return self._tokenizer.apply_chat_template(
                turns,
                chat_template=_STOPPED_CLOCK + self._tokenizer.get_chat_template(),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=thinks,
                stepdial_today=_TODAY,
            )
        except TemplateError as error:
            if len(turns) < 2 or turns[0]["role"] != "system":
                raise ModelError(f"The chat template of {self._source.name} refuses the messages: {error}") from error
        # Some templates have no system role.
        system, first, *rest = turns
        return self._render([{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest], thinks)

    @cached_property
    def _tokenizer(self) -> Any:
        with IMPORTING:
            from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self._source.folder, trust_remote_code=False)
        except Exception as error:
            raise ModelError(f"Cannot load the tokenizer of {self._source.name}: {first_line(error)}") from error

    @cached_property
    def _counter(self) -> Any:
        """The tokenizer without transformers, whose import takes seconds. None if its file is missing or damaged."""
        from tokenizers import Tokenizer

        try:
            counter = Tokenizer.from_file(str(self._source.folder / "tokenizer.json"))
        except Exception:  # tokenizers raises nothing narrower.
            return None
        counter.no_truncation()
        counter.no_padding()
        return counter


def _before_the_question(text: str) -> str:
    """The text up to the first value that `asking_about` named. Empty if it holds none."""
    return text[: min((text.index(value) for value in _asked.get() if value in text), default=0)]


def turns_of(request: "Request") -> Turns:
    turns = [{"role": "system", "content": _text(request.system)}] if request.system else []
    for message in request.messages:
        turns.append(
            {"role": "system" if message.role == "developer" else message.role, "content": _text(message.parts)}
        )
    return turns


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if any(part.type != "text" for part in content):
        raise BadInput("The in-process model reads only text. Use a hosted model for images, audio or tool calls.")
    return "\n".join(part.text for part in content)


def _encodable(text: str) -> str:
    """Tokenizers refuse lone surrogates, which JSON files can hold."""
    return text.encode(errors="replace").decode()
