"""Every sentence about a sweep's result. They are made from the typed result alone, so they agree with its figures."""

from typing import TypeVar

from sweeps.runs.result import Result, Row
from sweeps.runs.words import latency, scores, verdict
from sweeps.runs.words.optimum import on_the_optimum
from sweeps.runs.words.warnings import warnings
from sweeps.wording import power_sentence

_Row = TypeVar("_Row", bound=Row)


def with_sentences(result: Result) -> Result:
    """A new result with its sentences filled in. The warnings that it already has come last."""
    result = _with(result, losses=[_with(loss, sentence=scores.loss(result, loss)) for loss in result.losses])
    told: dict[str, object] = {"summary": verdict.summary(result), "cost_basis": scores.cost_basis(result)}
    if result.recommendation:
        told["recommendation"] = _with(result.recommendation, sentences=verdict.reasons(result))
    if result.latency:
        told["latency"] = _with(result.latency, sentence=latency.on_the_times(result))
    if result.optimum:
        told["optimum"] = _with(result.optimum, sentence=on_the_optimum(result, result.optimum))
    if result.agreement:
        told["agreement"] = _with(result.agreement, sentences=list(scores.agreement(result, result.agreement)))
    if test := result.test:
        power = power_sentence(test.n, test.detectable_gain, result.test_kind, test.differed)
        if test.name == result.baseline and not test.runner_up:
            power = "No two prompts were compared."
        told["holdout"] = _with(test, sentence=verdict.on_the_gain(result, test), power=power)
        told["certainty"] = verdict.certainty(result, test)
    return _with(result, **told, warnings=[*warnings(result), *result.warnings])


def _with(row: _Row, **fields: object) -> _Row:
    return row.model_copy(update=fields)
