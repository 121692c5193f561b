"""Replies that a log holds."""

from collections.abc import Mapping
from typing import Any

from dspy.lm15 import LM15Error

from stepdial.models.backends.faults import read_error, require_reply
from stepdial.models.chat import ChatCompletions
from stepdial.models.failures import Transient
from stepdial.models.records import to_record
from stepdial.models.store import Record
from stepdial.models.verbatim import written_request
from stepdial.models.wire import WIRE_FORMATS, Api


def record_of(api: Api, request_body: Mapping[str, Any], response_body: dict[str, Any]) -> Record:
    """A logged response as the store would hold it, with no cost. Raises ValueError if it is no reply."""
    dialect = ChatCompletions("server", str(request_body.get("model") or "unnamed"), api)
    try:
        if failure := dialect.error_in(response_body):
            raise ValueError(f"the response is an error: {read_error(failure)[0]}")
        request = written_request(dialect.model, request_body, api)
        return to_record(request, require_reply(dialect.read(response_body)))
    except (AttributeError, LookupError, TypeError, LM15Error, Transient) as error:
        raise ValueError(f"the response is no reply of the {WIRE_FORMATS[api].title} API") from error
