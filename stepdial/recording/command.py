"""Running the user's command beside the proxy, as a shell would run it alone."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from stepdial.errors import BadInput
from stepdial.recording.proxy import RecordingProxy


async def run_recorded(command: Sequence[str], proxy: RecordingProxy) -> int:
    """Run the command with its calls sent to the proxy. Returns its exit status, or 128 and the signal that ended it.

    A signal is the command's to act on, and the proxy serves it until it has exited.
    """
    loop = asyncio.get_running_loop()
    child: subprocess.Popen[bytes] | None = None

    def pass_on(number: int) -> None:
        # A terminal sends Ctrl-C to the command itself, and a second one would cut its cleanup short.
        if child and not (number == signal.SIGINT and _is_in_foreground()):
            child.send_signal(number)

    with ExitStack() as restoring:
        async with proxy.serving() as port:
            for number in _signals():
                before = signal.signal(number, lambda number, _: loop.call_soon_threadsafe(pass_on, number))
                restoring.callback(signal.signal, number, before)
            try:
                # The shell's descriptors, as in <(...), are the command's. Ours are not inherited.
                child = subprocess.Popen(command, env=os.environ | proxy.upstream.environment(port), close_fds=False)
            except OSError as error:
                raise BadInput(
                    f"Cannot run {command[0]}: {error.strerror}. After --, write the command as you would run it "
                    "alone and not in quotes, such as python app.py."
                ) from None
            status = await asyncio.to_thread(child.wait)
    return status if status >= 0 else 128 - status


def _signals() -> list[int]:
    """The signals that end a program, but for those that are ignored, as SIGHUP is under `nohup`."""
    known = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) is not signal.SIG_IGN]


def _is_in_foreground() -> bool:
    if os.name == "nt":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
