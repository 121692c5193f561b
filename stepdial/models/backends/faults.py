"""Reading a server's error: is it worth another try, is it this prompt's fault, or must the run stop?"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dspy.lm15 import Response

from stepdial.errors import ModelError, setting
from stepdial.models.dspy_compat import milliseconds_seconds, retry_after_seconds
from stepdial.models.failures import PromptTooLong, Refused, Rejected, ThinkingRejected, Transient
from stepdial.models.flex import NO_CAPACITY
from stepdial.models.records import storable
from stepdial.models.wire import WIRE_FORMATS, Api
from stepdial.redaction import mask_secrets
from stepdial.terminal import printable

LONGEST_RETRY_AFTER = 300.0
# Anthropic's status for more calls than it can take, from all of its users together.
_OVERLOADED = 529

_TOO_LONG = re.compile(
    r"context[_ ](length|window|size|limit)|maximum context|max_model_len|maximum model length"
    r"|(prompt|input) is too long|input token count.*exceeds|string_above_max_length|request_too_large"
    r"|`inputs` tokens \+ `max_new_tokens`"
)
_LIMIT_TOO_HIGH = re.compile(
    r"valid range of max_tokens"
    r"|max_?(completion_|output_?)?tokens.{0,40}(less than|too large|\d > \d|exceed|at most|range)"
)
_FILTERED = re.compile(
    r"content[_ ](filter|policy|management policy)|responsibleaipolicy|flagged|content exists risk"
    r"|prompt (was )?blocked|candidate blocked|prohibited_content"
)
_NO_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance)|credit balance|api usage limit|billing_(hard_limit|not_active)"
)
# Gemini names a wait of under a minute for these too.
_DAILY_QUOTA = re.compile(r"per_?day|free-models-per-day|\blimit: 0(?!\.?\d)")
_IN_FLIGHT_BUDGET = re.compile(r"in_flight_budget|in-flight requests")
_STATED_WAIT = re.compile(r"(?:retrydelay\W+|retry-after\W+|retry in )(\d+(?:\.\d+)?)(ms)?")
# OpenAI's reasoning models flag harmless prompts now and then, and pass the same prompt the next time.
_FLAGGED = re.compile(r"invalid[_ ]prompt.*(flagged|safety|policy)", re.DOTALL)
# DSPy reads no `function_call`, which is the older form of a tool call.
_SAID = ("content", "function_call")
_UNFINISHED = ("error", "abort", "aborted", "insufficient_system_resource")
_BAD_KEY = re.compile(r"api[_ ]key.{0,12}(not valid|invalid|expired)|(invalid|incorrect)[_ ]api[_ ]key")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(invalid|unknown) model|model.{0,120}not (found|exist)"
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|deprecated|not allowed|may only be|cannot both|only the default"
    r"|unrecognized request|unknown (name|parameter|field)|extra inputs"
)
# Gemini may say no more than that an argument is invalid.
_ABOUT_THINKING = re.compile(r"thinking|reasoning|effort|budget|'(none|minimal|xhigh|max)'|an invalid argument")
_DROPPABLE = re.compile(r"\b(temperature|top_p|stop|max_tokens|chat_template_kwargs)\b")


@dataclass(frozen=True)
class ErrorReader:
    """Turns one server's errors into ours. Messages call the server `place`, and never repeat its `secrets`."""

    place: str
    model: str
    key_variable: str | None
    secrets: tuple[str, ...] = field(default=(), repr=False)
    api: Api = "chat"

    def quote(self, text: object) -> str:
        """The server's words, made safe and short enough for a message."""
        said = printable(storable(" ".join(mask_secrets(str(text), self.secrets).split())))
        return (said if len(said) <= 300 else f"{said[:300]}…").rstrip(".")

    def fault(self, status: int, message: str, code: str = "", retry_after: float | None = None) -> Exception:
        """The exception that an error response stands for."""
        clues = f"{code} {message}".lower()
        said = f"HTTP {status}: {self.quote(message)}"
        if status == 429 and NO_CAPACITY.search(clues):
            return Transient("no_capacity", said, retry_after=retry_after and min(retry_after, LONGEST_RETRY_AFTER))
        if status == 429 and _DAILY_QUOTA.search(clues):
            status, retry_after = 402, None
        elif status in (402, 429):
            retry_after = retry_after or _stated_wait(clues)
            # OpenRouter holds credit for each call in flight, and frees it as they end.
            status = 429 if retry_after or _IN_FLIGHT_BUDGET.search(clues) else status
        if status == 402 or _NO_QUOTA.search(clues) or (retry_after or 0) > LONGEST_RETRY_AFTER:
            wait = f"wait {math.ceil(retry_after / 60)} minutes" if retry_after else "wait for the quota to reset"
            return ModelError(
                f"The quota at {self.place} is spent ({said}). Add credit or {wait}, then run the same command again."
            )
        if status in (429, _OVERLOADED):
            if "request too large" in clues:
                return PromptTooLong(f"The prompt is larger than the account may send in a minute ({said}).")
            return Transient("rate_limit", said, retry_after=retry_after)
        if status == 413 or (status in (400, 422) and _TOO_LONG.search(clues)):
            return PromptTooLong(f"The prompt does not fit the context window of {self.model} ({said}).")
        if status in (400, 422) and _LIMIT_TOO_HIGH.search(clues):
            return PromptTooLong(
                f"The token limit is more than {self.model} allows ({said}). Lower {setting('max_tokens')}."
            )
        if status == 400 and _FLAGGED.search(clues):
            return Transient("flagged", self.quote(message))
        if status in (400, 403, 422) and _FILTERED.search(clues):
            return Refused(self.quote(message))
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(clues)):
            fix = f"Set {self.key_variable} to" if self.key_variable else "Give the dspy.LM"
            return ModelError(f"{self.place} refused the key ({said}). {fix} a key that may use {self.model}.")
        if status >= 500 or status in (408, 409, 425):
            return Transient("unavailable" if status in (502, 503, 504) else "garbled", said, retry_after=retry_after)
        if "not a chat model" in clues:
            return ModelError(
                f"{self.model} is not a chat model ({said}). Use --api completions, or completions_lm in Python."
            )
        if 300 <= status < 400:
            return ModelError(f"{self.place} redirects the request ({said}). Give the address that it leads to.")
        if status in (404, 405) or status < 400 or _NO_MODEL.search(clues):
            other_api = f" If the server has no {WIRE_FORMATS[self.api].title} API, sweep with --api chat."
            return ModelError(
                f"{self.place} does not serve {self.model} ({said}). Check {setting('model')} against the server's "
                "list of models, and check the address, which usually ends in /v1."
                + other_api
                * (self.api in ("responses", "messages"))
            )
        fix = f"Change that setting, or choose another {setting('model')}."
        rejection = f"{self.place} rejected the request ({said}). {fix}"
        if _UNSUPPORTED.search(clues) and (culprit := _DROPPABLE.search(clues)):
            return Rejected(rejection, culprit[1])
        return ThinkingRejected(rejection, said) if _ABOUT_THINKING.search(clues) else Rejected(rejection)


def read_error(body: Any) -> tuple[str, str]:
    """The message and the codes in an error body, in any of the shapes that servers use."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    if not isinstance(body, dict):
        return str(body or "no details"), ""
    message = str(body.get("message") or body.get("detail") or body)
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    # OpenRouter keeps the words of the provider behind it here.
    if metadata.get("raw"):
        message = f"{message}: {metadata['raw']}"
    codes = (body.get("type"), body.get("code"), body.get("details"), metadata.get("reason"), metadata.get("headers"))
    return message, " ".join(map(str, filter(None, codes)))


def _stated_wait(clues: str) -> float | None:
    found = _STATED_WAIT.search(clues)
    return float(found[1]) * (0.001 if found[2] else 1.0) if found else None


def read_retry_after(headers: Iterable[tuple[str, str]]) -> float | None:
    value_of = {name.lower(): value for name, value in headers}.get
    return milliseconds_seconds(value_of("retry-after-ms")) or retry_after_seconds(value_of("retry-after"))


def require_reply(response: Response) -> Response:
    """Raise if a successful response has nothing in it. An empty string is a reply, and so is one cut off early."""
    body = response.provider_data or {}
    missing = response.finish_reason == "error"
    missing |= "candidates" in body and not body["candidates"]
    if "choices" in body and response.finish_reason not in ("length", "content_filter"):
        choice = (body["choices"] or [None])[0]
        message = choice.get("message") if isinstance(choice, dict) else None
        has_content = isinstance(message, dict) and any(message.get(key) is not None for key in _SAID)
        missing |= not has_content and all(part.type == "text" for part in response.message.parts)
        missing |= isinstance(choice, dict) and choice.get("finish_reason") in _UNFINISHED
    if missing:
        billed = response if response.usage.input_tokens or response.usage.output_tokens else None
        raise Transient("garbled", "a response with no reply in it", billed=billed)
    return response
