"""Standard streams that outlast their readers, so that `| head` or a closed terminal does not cost a run."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class _Lasting:
    """Once its reader is gone, the stream leads to the null device."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._reader_gone = errno.EIO if stream.isatty() else errno.EINVAL if os.name == "nt" else errno.EPIPE
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            if not isinstance(error, ConnectionError) and error.errno != self._reader_gone:
                raise
            # What is still in the buffer goes there too, or Python would fail on it at exit.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)


@contextmanager
def lasting_streams() -> Iterator[None]:
    # A stream that was closed from the start, as by `>&-`, is None.
    out, err = (_Lasting(stream or open(os.devnull, "w")) for stream in (sys.stdout, sys.stderr))  # noqa: PTH123, SIM115
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()
            err.flush()
