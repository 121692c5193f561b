"""The in-process model as a DSPy engine."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, get_args

from stepdial.errors import BadInput, ModelError, setting
from stepdial.models.activity import TokensDone
from stepdial.models.embedded.arithmetic import FLOAT_COSTS, Arithmetic, Precision, choose_arithmetic
from stepdial.models.embedded.job import Job, ThinkingBlock
from stepdial.models.embedded.prompts import IMPORTING, Prompter, turns_of
from stepdial.models.embedded.scheduler import Batcher, Scheduler
from stepdial.models.embedded.source import DEFAULT_MODEL, Source, locate
from stepdial.models.embedded.speed import Speed
from stepdial.models.failures import PromptTooLong

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_LOCAL_EXTRA = ("torch", "transformers", "psutil")


@dataclass(frozen=True)
class ModelOutline:
    """What is known of a model without its weights."""

    source: Source
    arithmetic: Arithmetic
    prompter: Prompter


class EmbeddedEngine:
    """Runs a causal language model from the hub or a folder, batching the calls that threads make at once.

    The weights load on the first call. With `raw_text`, or if the model has no chat template, the text of the
    request is the exact prompt.
    """

    concurrency = 64

    def __init__(self, name: str = DEFAULT_MODEL, *, precision: Precision = "auto", raw_text: bool = False) -> None:
        if precision not in get_args(Precision):
            raise BadInput(f"Unknown precision '{precision}'. Choose auto, float or int8.")
        self.name = name
        self._precision = precision
        self._raw_text = raw_text
        self._lock = threading.Lock()
        self._located: ModelOutline | None = None
        self._aborts = 0
        self._scheduler = Scheduler(self._load)

    def __deepcopy__(self, memo: dict[int, Any]) -> "EmbeddedEngine":
        return self

    @property
    def identity(self) -> str:
        """Everything besides the request that decides a reply. A folder is known by its contents, not its place."""
        source = self.outline.source
        origin = source.name if source.on_hub else "folder"
        return f"{origin}@{source.revision}:{self.outline.arithmetic.format}{':raw' if self.raw_text else ''}"

    @property
    def has_chat_template(self) -> bool:
        return self.outline.prompter.has_chat_template

    @property
    def raw_text(self) -> bool:
        return self._raw_text or not self.has_chat_template

    @property
    def is_loading(self) -> bool:
        return self._scheduler.is_loading

    @property
    def tokens_done(self) -> TokensDone:
        return self._scheduler.tokens_done

    def count_tokens(self, text: str) -> int:
        return self.outline.prompter.count(text)

    def describe(self) -> str:
        arithmetic = self.outline.arithmetic
        if arithmetic.device != "cpu":
            return f"in process, {arithmetic.format} on {'a CUDA' if arithmetic.device == 'cuda' else 'an Apple'} GPU"
        cores = _cores()
        why = arithmetic.why_not_int8
        fallback = f"; {why}, and float32 takes {FLOAT_COSTS}" if why else ""
        return f"in process, {arithmetic.format} on {cores} CPU core{'' if cores == 1 else 's'}{fallback}"

    def measure_speed(self) -> Speed:
        """Load the model, then time it for about ten seconds at most on work like a sweep's."""
        return self._scheduler.measure()

    @property
    def size(self) -> float:
        """The weights that a token passes through, roughly, from the model's settings."""
        config = self.outline.source.text_settings
        width = config.get("hidden_size") or config.get("n_embd") or 1
        layers = config.get("num_hidden_layers") or config.get("n_layer") or 1
        shared = config.get("num_key_value_heads", 1) / config.get("num_attention_heads", 1)
        a_layer = (2 + 2 * shared) * width + 3 * (config.get("intermediate_size") or 4 * width)
        return float(width * (layers * a_layer + config.get("vocab_size", 0)))

    def check(self, request: "Request") -> None:
        self._thinking(request)

    def complete(self, request: "Request") -> "Response":
        from dspy.lm15 import Message, Response, TextPart, ThinkingPart, Usage

        aborts = self._aborts
        job = self._job(request)
        reply = self._scheduler.run(job, unless=lambda: self._aborts != aborts)
        thinking = [ThinkingPart(reply.thinking)] if reply.thinking else []
        return Response(
            id=None,
            model=request.model,
            message=Message("assistant", (*thinking, TextPart(reply.text))),
            finish_reason=reply.finish_reason,
            usage=Usage(
                input_tokens=len(job.prefix) + len(job.question),
                output_tokens=len(reply.tokens),
                cache_read_tokens=reply.reused_tokens,
                reasoning_tokens=reply.thinking_tokens or None,
            ),
        )

    def abort(self) -> None:
        """Make every unfinished call raise Aborted. Later calls work as before."""
        self._aborts += 1
        self._scheduler.abort()

    def close(self) -> None:
        """Abort, and free the model's memory."""
        self._aborts += 1
        self._scheduler.close()

    @property
    def outline(self) -> ModelOutline:
        with self._lock:
            if self._located is None:
                if missing := [package for package in _LOCAL_EXTRA if find_spec(package) is None]:
                    raise ModelError(
                        f"Running a model in process needs {', '.join(missing)}. In the stepdial folder, run "
                        f'`pip install ".[local]"`, or name a hosted or served model with {setting("model")}.'
                    )
                source = locate(self.name)
                self._located = ModelOutline(
                    source, choose_arithmetic(self._precision, source.family), Prompter(source)
                )
            return self._located

    def _load(self, check: Callable[[], None]) -> Batcher:
        outline = self.outline
        with IMPORTING:
            from stepdial.models.embedded.loading import load_batcher

        return load_batcher(outline.source, outline.arithmetic, outline.prompter.window, check)

    def _job(self, request: "Request") -> Job:
        prompter, config = self.outline.prompter, request.config
        thinking = self._thinking(request)
        prefix, question = prompter.split(turns_of(request), raw=self.raw_text, thinks=bool(thinking))
        length = len(prefix) + len(question)
        room = prompter.window - length
        if room < 1:
            raise PromptTooLong(
                f"The prompt has {length:,} tokens, and {self.name} takes {prompter.window:,} with the reply. "
                "Use fewer or shorter demos."
            )
        return Job(
            prefix,
            question,
            max_tokens=min(config.max_tokens or room, room),
            decode=prompter.decode,
            end_tokens=prompter.end_tokens,
            stop=tuple(config.stop),
            temperature=config.temperature or 0.0,
            top_k=config.top_k,
            top_p=config.top_p,
            seed=config.seed,
            thinking=thinking,
        )

    def _thinking(self, request: "Request") -> ThinkingBlock | None:
        """The block of thinking that the request asks for, if any. An effort means nothing here."""
        from stepdial.models.thinking import thinking_asked

        asked = thinking_asked(replace(request, config=replace(request.config, reasoning=None)))
        return self.outline.prompter.thinking(asked.budget) if asked.thinks and not self._raw_text else None


def _cores() -> int:
    """The threads that torch uses by default, found without importing it."""
    import psutil

    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(asked) if asked.isdecimal() else min(allowed, psutil.cpu_count(logical=False) or allowed)
