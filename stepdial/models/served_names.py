"""The names that a model's replies give, so that two models' replies are never mixed in silence."""

import json
import logging
import os
import re
import threading
from collections import Counter
from itertools import combinations

from dspy.lm15 import Response

from stepdial.errors import ModelError
from stepdial.models.store import ReplyStore

log = logging.getLogger(__name__)

MIX_VARIABLE = "STEPDIAL_MIX_MODELS"
# A router shows its several names within this many replies. A name that first comes later is a change of model.
OPENING_REPLIES = 32

_DECORATION = re.compile(r"(\.gguf|:latest|/)$")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4})$")


class ServedNames:
    """Names that take turns, at one address or across servers, reach every prompt alike and earn a warning.

    A server that changes its name would favour the prompts asked before or after, so that stops the run. So does one
    that answers as one of the `rivals`, the other models under test, since a model that never ran would get the credit.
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
        """A stored reply does not say which name it came with, so it may be from any that is known."""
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
        """Two providers may each serve one model under its own name, at prices that are worth comparing."""
        for rival in self.rivals:
            theirs = (rival._asked, *(given for _, given in rival._known))
            is_theirs = not same_model(name, self._asked) and any(same_model(name, each) for each in theirs)
            if is_theirs or (server, name) in rival._known:
                raise ModelError(
                    f"{server} answered as {name!r} when it was asked for {self._asked}, so that is not another model "
                    f"than {rival._asked}, and the two cannot be compared. Serve each under its own name, or give one "
                    "--model. If the server has been mended since, add --fresh."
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
                "measure the new one with --fresh, or with its own name as --model and a new --out. "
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
    """Read from the body if there is one, as DSPy puts the name that was asked for in place of a missing one."""
    body = response.provider_data
    name = body.get("model") or body.get("modelVersion") if body else response.model
    return str(name or "")[:200]
