"""One model on one or more OpenAI-compatible servers."""

import logging
import math
import socket
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from dspy.lm15 import Request

from stepdial.errors import BadInput, ModelError
from stepdial.models.backends.base import Backend, Delivery
from stepdial.models.backends.server import Server
from stepdial.models.chat import ChatCompletions
from stepdial.models.dialect import Api
from stepdial.models.endpoints import Endpoint, api_at, is_loopback
from stepdial.models.failures import Rejected, Transient
from stepdial.models.prices import listed_price
from stepdial.models.retry import back_off
from stepdial.models.store import ReplyStore

log = logging.getLogger(__name__)

HOSTED_CONCURRENCY = 16
SERVER_CONCURRENCY = 8


@dataclass
class _Member:
    """A server, with its load and its health."""

    server: Server
    url: str
    in_flight: int = 0
    last_chosen: float = 0.0
    failures: int = 0
    rests_until: float = 0.0
    loss_reported: bool = False
    name_checked: bool = False


class Fleet(Backend):
    """Sends each call to the least busy server. One that fails is rested, for longer each time."""

    def __init__(
        self, name: str, model: str, endpoints: Sequence[Endpoint], api: Api, store: ReplyStore, dry_run: bool
    ) -> None:
        for endpoint in endpoints:
            if endpoint.hosted and not (dry_run or endpoint.key):
                raise BadInput(f"{name} needs a key. Set {endpoint.key_variable}.")
        self._endpoints = list({endpoint.url: endpoint for endpoint in endpoints}.values())
        self._lock = threading.Lock()
        first = self._endpoints[0]
        self.name = name
        self.dialect = ChatCompletions(first.provider, model, api_at(first.provider, api))
        self._members = [_Member(Server(endpoint, self.dialect), endpoint.url) for endpoint in self._endpoints]
        self.hosted = any(endpoint.hosted for endpoint in self._endpoints)
        self.concurrency = sum(HOSTED_CONCURRENCY if each.hosted else SERVER_CONCURRENCY for each in self._endpoints)
        self.client_hint = {"base_url": first.url, "key_variable": first.key_variable, "provider": first.provider}
        if first.hosted:
            self.price = listed_price(model, provider=first.provider)
        elif first.url.startswith("https://"):
            self.price = listed_price(model, url=first.url)
        self.identities = self._find_identities(store, dry_run)

    def _find_identities(self, store: ReplyStore, dry_run: bool) -> list[str]:
        """The model's names in the store. Servers once listed together stay one model, so the list can change."""
        servers = sorted(self._name_of(endpoint, store) for endpoint in self._endpoints)
        identities = store.recall(*servers) or servers[:1]
        for server in () if dry_run else servers:
            if identities[0] not in store.recall(server):
                store.remember(server, identities[0])
        return identities

    def _name_of(self, endpoint: Endpoint, store: ReplyStore) -> str:
        name = f"{self.dialect.model} at {endpoint.url}"
        if store.spans_machines and is_loopback(endpoint.url):
            name += f" on {socket.gethostname()}"
        return name if self.dialect.api == "chat" else f"{name} ({self.dialect.api})"

    def describe(self) -> str:
        where = ", ".join(endpoint.url for endpoint in self._endpoints)
        return f"{self.dialect.model} at {where}" + f" ({self.dialect.api} API)" * (self.dialect.api != "chat")

    def send(self, request: Request, timeout: float) -> Delivery:
        body, member = self.dialect.body(request), self._choose()
        try:
            response = member.server.post(body, timeout)
        except Transient as fault:
            # Where no connection was made nothing was spent, so another server can take over at once.
            fault.hand_over = self._rest(member, fault) and fault.kind == "unreachable"
            raise
        except ModelError as error:
            if isinstance(error, Rejected) or not self._retire(member, error):
                raise
            raise Transient("unavailable", str(error), hand_over=True) from None
        finally:
            with self._lock:
                member.in_flight -= 1
        with self._lock:
            if member.rests_until < math.inf:
                member.failures, member.rests_until = 0, 0.0
        self._check_name(member, response.model)
        return Delivery(response, member.url)

    def close(self) -> None:
        for member in self._members:
            member.server.close()

    def _check_name(self, member: _Member, answered_as: str) -> None:
        """Warn once if a server answers under another name. llama.cpp serves what it has loaded, whatever is asked."""
        with self._lock:
            checked, member.name_checked = member.name_checked, True
        asked, given = self.dialect.model.lower(), answered_as.lower()
        if not (checked or self.hosted or asked in given or given in asked):
            log.warning(
                "%s answers as %r, not %r. Check that it is the model you mean.", member.url, answered_as, asked
            )

    def _choose(self) -> _Member:
        with self._lock:
            now = time.monotonic()
            awake = [member for member in self._members if member.rests_until <= now]
            if awake:
                chosen = min(awake, key=lambda member: (member.in_flight, member.last_chosen))
            else:
                usable = [member for member in self._members if member.rests_until < math.inf]
                chosen = min(usable, key=lambda member: (member.failures, member.last_chosen))
            chosen.in_flight += 1
            chosen.last_chosen = now
            if chosen.failures > 1:
                # One call finds out whether it is back. The others keep away meanwhile.
                chosen.rests_until = max(chosen.rests_until, now + back_off(chosen.failures + 1))
            return chosen

    def _rest(self, member: _Member, fault: Transient) -> bool:
        """Keep calls away from a server that has failed, for a while. Returns whether another server is ready."""
        with self._lock:
            now = time.monotonic()
            member.failures += 1
            if member.failures > 1 or fault.kind == "unreachable":
                member.rests_until = max(member.rests_until, now + back_off(member.failures + 1))
            others_ready = any(other is not member and other.rests_until <= now for other in self._members)
            if others_ready and fault.kind == "unreachable" and not member.loss_reported:
                member.loss_reported = True
                log.warning("%s cannot be reached. The other servers carry on.", member.url)
            return others_ready

    def _retire(self, member: _Member, error: ModelError) -> bool:
        """Stop using a server for good, unless it is the last. Returns whether there is another."""
        with self._lock:
            if all(other is member or other.rests_until == math.inf for other in self._members):
                return False
            if member.rests_until < math.inf:
                member.rests_until = math.inf
                log.warning("%s The other servers carry on.", error)
            return True
