"""A deadline for a whole call. An HTTP client's timeout starts again at every byte, so a server can outlast it."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

from stepdial.models.failures import Transient

Result = TypeVar("Result")


def within(seconds: float, call: Callable[[], Result], if_late: Callable[[Result], None]) -> Result:
    """The call's result, or a timeout. A call cannot be killed, so `if_late` gets whatever it returns after that."""
    if math.isinf(seconds):
        return call()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    try:
        outcome.exception(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        outcome.add_done_callback(lambda late: None if late.exception() else if_late(late.result()))
        raise Transient("timeout", "a timeout") from None
    return outcome.result()
