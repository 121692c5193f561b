"""Checks on a served reply: that it is from the model that was asked, and that the whole prompt was read."""

import json
import logging
import os
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

from dspy.lm15 import Message, Request, Response

from stepdial.errors import ModelError, setting
from stepdial.models.failures import PromptTooLong
from stepdial.models.records import estimate_prompt_tokens
from stepdial.models.store import ReplyStore
from stepdial.models.verbatim import body_in, with_body_keys, with_limit

log = logging.getLogger(__name__)

MIX_VARIABLE = "STEPDIAL_MIX_MODELS"
# A router shows its several names within this many replies. A name that first comes later is a change of model.
OPENING_REPLIES = 32

_DECORATION = re.compile(r"(\.gguf|:latest|/)$")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4})$")

# No window is set this small.
_SMALL_PROMPT = 500
# How much more text a token may stand for before a prompt is checked.
_SLACK_WHEN_SMALL, _SLACK = 1.4, 1.01
_GREETING = "Hello."


class ServedNames:
    """Watches the model's name in the replies, so that two models' replies are never mixed in silence.

    Names that take turns reach every prompt alike, and earn a warning. A name that changes would favour the prompts
    asked before or after, so it stops the run. So does the name of one of the `rivals`, the other models under test.
    """

    def __init__(self, store: ReplyStore, identity: str, asked: str) -> None:
        self._store, self._identity, self._asked = store, identity, asked
        self._subject = f"names given by {identity}"
        self._lock = threading.Lock()
        self._known: list[tuple[str, str]] = [tuple(json.loads(fact)) for fact in store.recall(self._subject)]
        self._heard: set[str] = set()
        self._replies: Counter[str] = Counter()
        self._replayed = False
        self.warning: str | None = None
        self.rivals: list[ServedNames] = []

    def note_replay(self) -> None:
        """Check every name that is known, since a stored reply does not say which it came with."""
        if not self._replayed:
            with self._lock:
                for server, name in self._known:
                    self._refuse_rival(server, name)
                self._replayed = True
                self._warn_of_mix()

    def check(self, server: str, response: Response) -> None:
        """Raises if the reply is from another model than those before it."""
        if not (name := _name_in(response)):
            return
        with self._lock:
            self._refuse_rival(server, name)
            if (server, name) not in self._known:
                self._refuse_change(server, name)
                self._store.remember(self._subject, json.dumps([server, name]))
                self._known.append((server, name))
            self._replies[server] += 1
            if name not in self._heard:
                self._heard.add(name)
                self._warn_of_mix()

    def _refuse_rival(self, server: str, name: str) -> None:
        """Raise if the name is a rival's. Two providers may still serve one model, each under its own name."""
        for rival in self.rivals:
            theirs = (rival._asked, *(given for _, given in rival._known))
            is_theirs = not same_model(name, self._asked) and any(same_model(name, each) for each in theirs)
            if is_theirs or (server, name) in rival._known:
                raise ModelError(
                    f"{server} answered as {name!r} when it was asked for {self._asked}, so that is not another model "
                    f"than {rival._asked}, and the two cannot be compared. Serve each under its own name, or give one "
                    f"model. If the server has been mended since, run with {setting('fresh')}."
                )

    def _refuse_change(self, server: str, name: str) -> None:
        if os.environ.get(MIX_VARIABLE) == "1" or any(name == known for _, known in self._known):
            return
        earlier = [known for place, known in self._known if place == server and not same_model(known, name)]
        replies = self._replies[server]
        if earlier and (replies >= OPENING_REPLIES or (self._replayed and not replies)):
            raise ModelError(
                f"{server} now answers as {name!r}, and earlier replies came from {earlier[-1]!r}. The run stopped, "
                "so that the two are not mixed. Bring the earlier model back and run the same command again, or "
                f"measure the new one with {setting('fresh')}, or under its own name and with a new {setting('out')}. "
                f"If they are one model, set {MIX_VARIABLE}=1."
            )

    def _warn_of_mix(self) -> None:
        names = sorted({name for _, name in self._known} if self._replayed else self._heard)
        if all(same_model(*pair) for pair in combinations(names, 2)):
            return
        first = self.warning is None
        self.warning = (
            f"Replies from {self._identity} have come under several names: {', '.join(map(repr, names))}. "
            "Unless these are one model, the scores may mix different models."
        )
        if first:
            log.warning("%s", self.warning)


def same_model(one: str, other: str) -> bool:
    """Whether one name only adds a folder, an owner, a file ending or a snapshot's date to the other."""
    short, long = sorted((_DECORATION.sub("", name.lower()) for name in (one, other)), key=len)
    return any(f"/{name}".endswith(f"/{short}") for name in (long, _SNAPSHOT.sub("", long)))


def _name_in(response: Response) -> str:
    """The name in the response's body. DSPy's own field has the name that was asked for if the body has none."""
    body = response.provider_data
    name = body.get("model") or body.get("modelVersion") if body else response.model
    return str(name or "")[:200]


class Window:
    """Notices when Ollama silently drops the start of a prompt that does not fit its window.

    The prompt is sent again with a greeting in front. If no more tokens are read than before, it was cut. That needs no
    tokenizer, so it holds in any script. A prompt that was read whole vouches for those like it.
    """

    def __init__(self, tokens_read: Callable[[Request], int]) -> None:
        self._tokens_read = tokens_read
        self._read_whole: list[tuple[int, int]] = []

    def require_whole_prompt(self, request: Request, response: Response) -> None:
        read = response.usage.input_tokens
        if (response.provider_data or {}).get("system_fingerprint") != "fp_ollama" or not read:
            return
        size = estimate_prompt_tokens(request)
        if (read < _SMALL_PROMPT and size < _SLACK_WHEN_SMALL * read) or self._is_vouched_for(size, read):
            return
        try:
            is_cut = self._tokens_read(_greeted(request)) == read
        except PromptTooLong:  # A server that refuses what does not fit has cut nothing.
            is_cut = False
        if is_cut:
            raise PromptTooLong(
                f"Ollama read only {read:,} tokens of the prompt. Start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        self._read_whole.append((size, read))

    def _is_vouched_for(self, size: int, read: int) -> bool:
        return any(
            size <= whole_size and read <= whole_read and size / read <= _SLACK * whole_size / whole_read
            for whole_size, whole_read in self._read_whole
        )


def _greeted(request: Request) -> Request:
    """A one-token request with a greeting after the instructions, which Ollama keeps as it drops the oldest turns."""
    turns = (body_in(request) or {}).get("messages", [])
    place = next((place for place, turn in enumerate(request.messages) if turn.role != "developer"), 0)
    written = [{"role": role, "content": _GREETING} for role in ("user", "assistant")]
    greeted = with_body_keys(request, {"messages": [*turns[:place], *written, *turns[place:]]})
    greeting = (Message.user(_GREETING), Message.assistant(_GREETING))
    return with_limit(replace(greeted, messages=(*request.messages[:place], *greeting, *request.messages[place:])), 1)
