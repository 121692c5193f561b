"""Plain batched generation by transformers, for models that the shared-prefix path does not fit."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from stepdial.models.embedded.job import Job
from stepdial.models.embedded.speed import Speed

_MAX_JOBS = 16
_PADDING = 0
# Lets calls that were made together arrive, since none can join a batch once it has begun.
_GATHER_SECONDS = 0.05


class PlainBatcher:
    def __init__(self, model: Any, window: int, cache_bytes: int, check: Callable[[], None]) -> None:
        self._model, self._window, self._check = model, window, check
        config = model.config.get_text_config()
        # Keys and values, and one layer's activations while the prompts are read.
        numbers = (2 * getattr(config, "num_hidden_layers", 32) + 16) * getattr(config, "hidden_size", 4096)
        self._token_limit = cache_bytes // (numbers * 4)
        self._seen = 0
        # Reading a batch of prompts can take minutes, so an abort is noticed between layers.
        for layers in (module for module in model.modules() if isinstance(module, torch.nn.ModuleList)):
            for layer in layers:
                layer.register_forward_pre_hook(lambda module, inputs: check())

    def reset(self) -> None:
        self._seen = 0

    def advance(self, jobs: list[Job]) -> None:
        if self._seen != len(jobs) and len(jobs) < _MAX_JOBS:
            self._seen = len(jobs)
            time.sleep(_GATHER_SECONDS)
            return
        self._seen = 0
        batch = jobs[:1]
        for job in jobs[1:_MAX_JOBS]:
            # Rows that have ended run on with the rest, so the longest prompt must fit with the longest reply.
            wider = [*batch, job]
            width = max(len(each.prefix) + len(each.question) for each in wider) + max(e.max_tokens for e in wider)
            if width <= self._window and width * len(wider) <= self._token_limit:
                batch = wider
        self._generate(batch)

    @torch.inference_mode()
    def _generate(self, jobs: list[Job], after_token: Callable[[], None] = lambda: None) -> None:
        prompts = [[*job.prefix, *job.question] for job in jobs]
        width, device = max(map(len, prompts)), self._model.device

        def choose(tokens: Tensor, logits: Tensor) -> Tensor:
            self._check()
            forced = torch.full_like(logits, -torch.inf)
            for row, (job, likeliest) in enumerate(zip(jobs, logits.argmax(-1).tolist(), strict=True)):
                if not job.done:
                    job.write(job.choose(logits[row], likeliest))
                forced[row, job.written[-1] if job.written else _PADDING] = 0
            after_token()
            return forced

        def all_done(tokens: Tensor, logits: Tensor, **_: Any) -> Tensor:
            return torch.full((len(jobs),), all(job.done for job in jobs), device=device)

        self._model.generate(
            input_ids=torch.tensor([[_PADDING] * (width - len(row)) + row for row in prompts], device=device),
            attention_mask=torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in prompts], device=device),
            max_new_tokens=max(job.max_tokens for job in jobs),
            do_sample=False,
            pad_token_id=_PADDING,
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=StoppingCriteriaList([all_done]),
        )

    def measure(self) -> Speed:
        """Times short prompts, since a batch of full ones can take minutes. Long ones are somewhat slower."""
        rows, length, tokens = 4, min(64, self._window // 2), min(8, self._window // 2)
        times = [time.perf_counter()]
        jobs = [Job((), [1] * length, tokens, decode=lambda _: "") for _ in range(rows)]
        self._generate(jobs, lambda: times.append(time.perf_counter()))
        return Speed(rows * length / (times[1] - times[0]), rows * (tokens - 1) / (times[-1] - times[1]), False)
