"""Times the embedded engine on GSM8K, beside transformers.generate and this CPU's int8 ceiling.

    python -m benchmarks.embedded DATA
    python -m benchmarks.embedded DATA --quick      (the share of the ceiling and the memory, from fewer questions)

DATA holds gsm8k/train.jsonl and gsm8k/test.jsonl. The float comparisons run last and need about 15 GB of memory.
"""

import argparse
import copy
import gc
import inspect
import json
import re
import resource
import sys
import time
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from dspy.lm15 import Config, Message, Request, Response
from transformers import AutoConfig, AutoModelForCausalLM

from stepdial.models.embedded import DEFAULT_MODEL, EmbeddedEngine
from stepdial.models.embedded.arithmetic import Arithmetic
from stepdial.models.embedded.int8 import InputScaler, Int8Linear
from stepdial.models.embedded.job import Job
from stepdial.models.embedded.loading import load_model
from stepdial.models.embedded.source import locate

QUICK = {"demos": 4, "questions": 24, "rung": 0, "baseline": 0, "agreement": 0}


class RecordingEngine(EmbeddedEngine):
    """Keeps each call's tokens, so that the float model can be given exactly the same ones."""

    jobs: dict[int, Job]

    def _job(self, request: Request) -> Job:
        self.jobs[id(request)] = job = super()._job(request)
        return job

    def _load(self, check: Callable[[], None]) -> Any:
        batcher = super()._load(check)
        self._batcher: Any = weakref.proxy(batcher)  # Closing the engine must still free the model.
        return batcher

    @torch.inference_mode()
    def fill_cache(self, prefix: tuple[int, ...]) -> None:
        """Take all the memory that keys and values are allowed, as a long sweep does."""
        pages, allowed = self._batcher._passes.pages, int(self._batcher._budget.page_limit({prefix}, older_jobs=0))
        for table in pages.keys + pages.values:
            table[:allowed] = 0

    def answer(self, requests: list[Request]) -> tuple[list[Response], list[Job], float]:
        self.jobs, start = {}, time.perf_counter()
        with ThreadPoolExecutor(self.concurrency) as pool:
            responses = list(pool.map(self.complete, requests))
        return responses, [self.jobs[id(request)] for request in requests], time.perf_counter() - start


def read_rows(path: Path, count: int) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()[:count]]


def as_requests(demos: list[dict[str, str]], rows: list[dict[str, str]], max_tokens: int) -> list[Request]:
    turns = []
    for demo in demos:
        working, answer = re.sub(r"<<.*?>>", "", demo["answer"]).split("#### ")
        turns += [Message.user(demo["question"]), Message.assistant(f"{working}The answer is {answer}.")]
    config = Config(max_tokens=max_tokens)
    return [Request(model="embedded", messages=(*turns, Message.user(row["question"])), config=config) for row in rows]


def is_right(reply: str, row: dict[str, str]) -> bool:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", reply.replace(",", ""))
    return bool(numbers) and float(numbers[-1]) == float(row["answer"].split("#### ")[1].replace(",", ""))


def linear_shapes(folder: Path) -> tuple[list[torch.Size], int, int]:
    """The shapes of one decoder layer's matrices, the number of layers, and the size of the output matrix."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    layers = model.base_model.layers
    shapes = [module.weight.shape for module in layers[0].modules() if isinstance(module, torch.nn.Linear)]
    return shapes, len(layers), model.get_output_embeddings().weight.numel()


def int8_ceiling(shapes: list[torch.Size]) -> float:
    # A thread that has used torch keeps its OpenMP workers while it lives. With more workers than cores, all of them
    # sleep between operations, which would slow the engine as no sweep does.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(best_int8_rate, shapes).result()


def best_int8_rate(shapes: list[torch.Size]) -> float:
    """Operations a second of the bare int8 product on one layer's shapes: the best repeat at the best batch size."""
    layers = [Int8Linear(torch.randn(shape), None, InputScaler()) for shape in shapes]
    best = 0.0
    for rows in (48, 120, 240, 480):
        inputs = [torch.rand(rows, shape[1]) for shape in shapes]
        for _ in range(8):
            start = time.perf_counter()
            for layer, each in zip(layers, inputs, strict=True):
                layer.multiply(each)
            best = max(best, 2 * rows * sum(shape.numel() for shape in shapes) / (time.perf_counter() - start))
    return best


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def time_generate(model: Any, job: Job) -> tuple[float, float, int]:
    """Seconds to the first token, seconds for the rest, and the reply's tokens."""
    prompt, times = torch.tensor([[*job.prefix, *job.question]]), [time.perf_counter()]

    def note_time(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        times.append(time.perf_counter())
        return logits

    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=job.max_tokens,
        do_sample=False,
        use_cache=True,
        eos_token_id=list(job.end_tokens),
        pad_token_id=0,
        logits_processor=[note_time],
    )
    return times[1] - times[0], times[-1] - times[1], len(times) - 1


def count_agreement(model: Any, jobs: list[Job]) -> tuple[int, int]:
    """How many of the engine's tokens the float model also picks, given the same text before each."""
    # Newer releases of transformers have renamed this argument.
    cache = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    after_prefix = model(torch.tensor([jobs[0].prefix]), use_cache=True, logits_to_keep=1)[cache]
    same = 0
    for job in jobs:
        tokens = torch.tensor([job.question + job.written[:-1]])
        logits = model(tokens, logits_to_keep=len(job.written), **{cache: copy.deepcopy(after_prefix)}).logits
        same += int((logits[0].argmax(-1) == torch.tensor(job.written)).sum())
    return same, sum(len(job.written) for job in jobs)


def run_engine(options: argparse.Namespace) -> tuple[list[Job], float]:
    demos = read_rows(options.data / "gsm8k" / "train.jsonl", options.demos)
    rows = read_rows(options.data / "gsm8k" / "test.jsonl", options.questions)
    requests = as_requests(demos, rows, options.max_tokens)
    shapes, layers, head = linear_shapes(locate(options.model).folder)
    ceiling = int8_ceiling(shapes)

    engine, start = RecordingEngine(options.model, precision="int8"), time.perf_counter()
    speed = engine.measure_speed()
    print(f"{options.model}, {engine.describe()}; loaded and timed in {time.perf_counter() - start:.0f} s")
    print(f"peak memory while loading: {peak_gigabytes():.2f} GB")
    print(f"estimated tokens/s: {speed.read_tokens_per_second:.0f} read, {speed.write_tokens_per_second:.0f} written")

    responses, jobs, seconds = engine.answer(requests)
    prefix, asked, written = len(jobs[0].prefix), sum(len(j.question) for j in jobs), sum(len(j.written) for j in jobs)
    right = sum(is_right(response.text or "", row) for response, row in zip(responses, rows, strict=True))
    print(f"engine: {seconds:.1f} s for {len(jobs)} questions, {seconds / len(jobs):.2f} s each; {right} right")
    print(f"tokens: {prefix} of prefix, {asked} of questions, {written} of replies")

    # Only matrix work that a reply needs counts: the prefix once, no rejected guess, no attention.
    through_layers = prefix + asked + written - len(jobs)
    rate = 2 * (through_layers * layers * sum(shape.numel() for shape in shapes) + written * head) / seconds
    ceiling = max(ceiling, int8_ceiling(shapes))
    print(f"useful work: {rate / 1e9:.0f} GOP/s, {rate / ceiling:.0%} of the int8 ceiling of {ceiling / 1e9:.0f} GOP/s")

    if options.rung:
        again, _, rung_seconds = engine.answer(requests[: options.rung])
        reused = sum(response.usage.cache_read_tokens == prefix for response in again)
        same = sum(first.text == second.text for first, second in zip(responses, again, strict=False))
        print(
            f"a later rung of {len(again)}: {rung_seconds / len(again):.2f} s each; {reused} reused the prefix, "
            f"{same} gave the same reply as in the large batch"
        )
    peak = peak_gigabytes()
    engine.fill_cache(jobs[0].prefix)
    print(f"peak memory: {peak:.2f} GB, and {peak_gigabytes():.2f} GB with the cache full", flush=True)
    engine.close()
    return jobs, seconds / len(jobs)


@torch.inference_mode()
def compare_with_float(options: argparse.Namespace, jobs: list[Job], engine_seconds: float) -> None:
    model = load_model(locate(options.model), Arithmetic("cpu", "float32"))
    if timings := [time_generate(model, job) for job in jobs[: options.baseline]]:
        reading, writing, tokens = (sum(column) / len(timings) for column in zip(*timings, strict=True))
        print(f"generate in float32: {reading + writing:.1f} s each, {len(timings)} replies of {tokens:.0f} tokens")
        # A few replies may be unusually long or short, so the ratio is taken at the engine's mean length.
        mean_tokens = sum(len(job.written) for job in jobs) / len(jobs)
        scaled = reading + writing * (mean_tokens - 1) / max(tokens - 1, 1)
        print(f"at the engine's {mean_tokens:.0f} reply tokens: {scaled:.1f} s each")
        print(f"the engine is {scaled / engine_seconds:.1f} times as fast", flush=True)
    if options.agreement:
        same, total = count_agreement(model, jobs[: options.agreement])
        print(f"int8 picks float's next token {same} times in {total} ({same / total:.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Llama-like model with a chat template")
    parser.add_argument("--quick", action="store_true", help=f"change the defaults to {QUICK}")
    parser.add_argument("--demos", type=int, default=8)
    parser.add_argument("--questions", type=int, default=64)
    parser.add_argument("--max-tokens", type=int, default=160)
    parser.add_argument("--rung", type=int, default=8, help="questions asked again as a small batch")
    parser.add_argument("--baseline", type=int, default=2, help="questions given to transformers.generate")
    parser.add_argument("--agreement", type=int, default=12, help="replies checked against the float model")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message=".*quantized tensor.*")
    jobs, seconds = run_engine(options)
    gc.collect()
    if options.baseline or options.agreement:
        compare_with_float(options, jobs, seconds)


if __name__ == "__main__":
    main()
