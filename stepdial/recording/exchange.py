"""One call as it passes through the proxy, and the line that is made of it."""

import json
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from stepdial.files import DAMAGE
from stepdial.models.wire import Json, WireFormat, wire_of
from stepdial.recording.streams import EventStream, added_up, error_text

READABLE_ENCODINGS = ("gzip", "deflate", "identity")
# nginx's status for a client that left before it had one.
_CLIENT_LEFT = 499


def model_request(content: bytes, headers: Mapping[str, str]) -> Json | None:
    """The body, if it asks a model for something. Other APIs have paths that end in /messages too."""
    with suppress(ValueError, zlib.error):
        body = json.loads(_decoder(headers)(content))
        if isinstance(body, dict) and ("model" in body or wire_of(body)):
            return body
    return None


class Exchange:
    """Reads a copy of a reply as it arrives. No reply makes it raise: what cannot be read is the line's error."""

    def __init__(self, url: str, wire: WireFormat, request: Json) -> None:
        self.url, self.wire, self.request = url, wire, request
        self.status, self.is_logged = _CLIENT_LEFT, False
        self._time, self._start = datetime.now(UTC), time.monotonic()
        self._decode: Callable[[bytes], bytes] = bytes
        self._content = bytearray()
        self._stream = EventStream()
        self._bytes_left: int | None = None

    @property
    def has_ended(self) -> bool:
        """Whether a client that is given all that has been read would have the whole reply."""
        return self._stream.has_ended or self._bytes_left == 0

    def begin(self, status: int, headers: Mapping[str, str], length: int | None) -> None:
        self.status, self._decode, self._bytes_left = status, _decoder(headers), length

    def read(self, chunk: bytes) -> None:
        if self._bytes_left is not None:
            self._bytes_left -= len(chunk)
        with suppress(zlib.error):
            chunk = self._decode(chunk)
            self._content += chunk
            self._stream.feed(chunk)

    def line(self, interruption: str | None) -> dict[str, Any]:
        """The call as it is logged. `interruption` says why the reply stopped, if it did before its end."""
        seconds = round(time.monotonic() - self._start, 4)
        response, error = self._streamed(interruption) if self._stream.events else self._plain(interruption)
        return {
            "time": self._time.isoformat(timespec="milliseconds"),
            "url": self.url,
            "status": self.status,
            "seconds": seconds,
            "request": self.request,
            "response": response,
        } | ({"error": error} if error else {})

    def _streamed(self, interruption: str | None) -> tuple[Any, str | None]:
        self._stream.feed(b"\n")
        try:
            response = added_up(self.wire.api, self._stream.events)
            cut = None if self._stream.is_whole(response) else interruption or "The stream stopped before its end."
            return response or None, self._stream.error() or cut
        except DAMAGE:
            return None, "The stream's events are not those of this API."

    def _plain(self, interruption: str | None) -> tuple[Any, str | None]:
        try:
            response = json.loads(self._content)
        except ValueError:
            # An error page is kept. What a server sent as a success may be in an encoding that was not asked for.
            page = self._content.decode(errors="replace") if self.status >= 300 else None
            return page or None, interruption or "The reply is not JSON."
        said = response.get("error") if isinstance(response, dict) and self.status < 300 else None
        return response, error_text(said) if said else None


def _decoder(headers: Mapping[str, str]) -> Callable[[bytes], bytes]:
    if headers.get("Content-Encoding", "identity").lower() == "identity":
        return bytes
    # This window size takes both gzip's header and zlib's.
    return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress
