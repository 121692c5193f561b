"""Calls a second against a slow server, replay time and memory, and start-up time, each beside a peer.

    python -m benchmarks.served [--only help rates replay large]

The server is scripted and runs in this process. Each client runs in a process of its own.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tests.loopback import Loopback
from tests.planted import ROOT, command, peak_at, planted, problem, result_of, run_here, served, write_sheet

PARTS = ("help", "rates", "replay", "large")
LATENCY = 0.4
ROUNDS = 30
# Filling its cache with 10,000 would take several minutes.
PEER_REPLIES = 1000


def timed(arguments: list[str], place: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one process."""
    environment = os.environ | {
        "STEPDIAL_HOME": str(place / "home"),
        "DSPY_CACHEDIR": str(place / "dspy"),
        "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    }
    with (place / "log").open("w") as log:
        began = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=ROOT, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((place / "log").read_text())
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def peer_command(url: str, questions: int, threads: int) -> list[str]:
    return [sys.executable, "-m", "benchmarks.served", "--peer", url, str(questions), str(threads)]


def evaluate_with_dspy(url: str, questions: int, threads: int) -> None:
    """The same program and demos, under `dspy.Evaluate` and DSPy's own client and cache."""
    import dspy

    from programs import FewShotCoT
    from stepdial import Demo

    program = FewShotCoT([Demo.from_text(*problem(n).values()) for n in range(8)], max_tokens=1024, temperature=0.0)
    examples = [dspy.Example(**problem(n)).with_inputs("question") for n in range(8, 8 + questions)]
    dspy.configure(lm=dspy.LM("hosted_vllm/planted", api_base=url, engine="lm15"))
    dspy.Evaluate(devset=examples, metric=lambda gold, got: gold.answer == got.answer, num_threads=threads)(program)


def fill_store(arguments: list[str]) -> None:
    """Run a sweep with the scripted model in place of HTTP, which would take most of this benchmark's time."""
    from dspy.lm15 import Message, Response, Usage

    from stepdial.models.backends.base import Delivery

    model = planted(peak_at(3))

    def send(fleet: Any, request: Any, timeout: float) -> Delivery:
        text = model(fleet.dialect.body(request))
        usage = Usage(input_tokens=900, output_tokens=len(text.split()))
        return Delivery(Response(None, request.model, Message.assistant(text), "stop", usage), "scripted")

    with patch("stepdial.models.backends.fleet.Fleet.send", send):
        sys.exit(run_here("sweep", *arguments, "--concurrency", 1))


def rates(place: Path, in_flight: int) -> None:
    """From the first request's arrival to the last reply, so that pauses between a sweep's stages count."""
    model, answered_at = planted(peak_at(3)), []

    def respond(body: dict) -> str:
        answered_at.append(time.perf_counter())
        return model(body)

    sheet, size = write_sheet(place / "pens.csv", 1200), in_flight * ROUNDS // 5
    exhaustive = ("--exhaustive", "--steps=-1,3", "--search", size, "--holdout", size)
    for client in ("stepdial --exhaustive", "dspy.Evaluate", "stepdial, default race"):
        answered_at.clear()
        with Loopback(respond, LATENCY) as server:
            sweep = (sheet, *served(server, place / f"{client} {in_flight}"), "--concurrency", in_flight)
            if client == "dspy.Evaluate":
                timed(peer_command(server.url, in_flight * ROUNDS, in_flight), place)
            else:
                timed(command(*sweep, *(exhaustive if "exhaustive" in client else ())), place)
        rate = len(answered_at) / (answered_at[-1] - answered_at[0] + LATENCY)
        print(f"{in_flight} in flight  {client:<24} {rate:6.1f} calls/s  {rate * LATENCY / in_flight:.0%} of ideal")


def replay(place: Path, replies: int, with_peer: bool) -> None:
    size = replies // 10
    sheet, out = write_sheet(place / "large.csv", 2 * size + 8), place / f"replay {replies}"
    with Loopback(planted(peak_at(3))) as server:
        sweep = (sheet, "--exhaustive", "--steps=-2..5", "--search", size, "--holdout", size)
        timed([sys.executable, "-m", "benchmarks.served", "--fill", *map(str, sweep), *served(server, out)], place)
        seconds, megabytes = timed(command(*sweep, *served(server, out)), place)
        assert not server.requests and result_of(out)["verdict"] == "better"
        report = (out / "report.html").stat().st_size / 1e6
        count = sum(1 for _ in (out / "answers.jsonl").open())
        print(f"replay of {count:,}  stepdial      {seconds:5.1f} s  {megabytes:4.0f} MB  (report {report:.1f} MB)")
        if with_peer:
            timed(peer_command(server.url, PEER_REPLIES, 8), place)
            filled = len(server.requests)
            seconds, megabytes = timed(peer_command(server.url, PEER_REPLIES, 8), place)
            missed = f"({len(server.requests) - filled} missed its cache)"
            print(f"replay of {PEER_REPLIES:,}  dspy.Evaluate {seconds:5.1f} s  {megabytes:4.0f} MB  {missed}")


def start_up(place: Path) -> None:
    stepdial = str(Path(sys.executable).with_name("stepdial"))
    peers = {
        "stepdial --help": [stepdial, "--help"],
        "stepdial sweep --help": [stepdial, "sweep", "--help"],
        "import dspy.Predict": [sys.executable, "-c", "from dspy import Predict"],
    }
    for name, arguments in peers.items():
        print(f"{name:<24} {sorted(timed(arguments, place)[0] for _ in range(7))[3]:.2f} s (median of 7)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--fill", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fill:
        fill_store(arguments.fill)
    if arguments.peer:
        url, questions, threads = arguments.peer
        evaluate_with_dspy(url, int(questions), int(threads))
        return
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder)
        if "help" in arguments.only:
            start_up(place)
        for in_flight in (32, 64) if "rates" in arguments.only else ():
            rates(place, in_flight)
        if "replay" in arguments.only:
            replay(place, 10_000, with_peer=True)
        if "large" in arguments.only:
            replay(place, 100_000, with_peer=False)


if __name__ == "__main__":
    main()
