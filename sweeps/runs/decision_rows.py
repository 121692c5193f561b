"""Building the fields of a result that say what was decided, and on which held-out figures."""

import textwrap
from typing import Any

from sweeps.findings.findings import Findings
from sweeps.goals.comparison import Comparison
from sweeps.goals.goal import Decision
from sweeps.goals.scorecard import Aspect, Part
from sweeps.runs import result as rows
from sweeps.runs.tables import gain_fields, identity_fields, interval, rounded
from sweeps.space.prompts import Prompt
from sweeps.statistics import Estimate


def verdict_fields(findings: Findings, by: str | None) -> dict[str, Any]:
    """The fields of a `Result` that come from the held-out test. `by` is the column that groups the questions."""
    book, test, decided = findings.book, findings.comparison, findings.decision
    if not (book and test and decided):
        return {"verdict": "incomplete", "baseline": book and book.baseline.name, "holdout": rows.NoHoldoutRow()}
    baseline, unproven = book.baseline.name, decided.unproven
    saving = _saving_fields(findings, decided.ship, baseline)
    # The parts are those of the prompt to ship or, if the baseline ships, of the rival that came closest.
    losers = [name for name, lost in findings.losses.items() if lost]
    rivals = [decided.ship, *losers, unproven and unproven.name, test.winner, test.runner_up and test.runner_up[0]]
    shown = next((name for name in rivals if name and name != baseline), baseline)
    fields = {
        "verdict": _verdict(test, decided, baseline, saving),
        "baseline": test.control,
        "holdout": _holdout(test),
        "decision": _decision(findings, decided),
        "saving": rows.SavingRow(**saving, proven=saving["cost"] > 0 and decided.reason != "best_bet"),
        "latency": _latency(findings, book.baseline, book.named(decided.ship)),
        "agreement": _agreement(findings, decided.alpha),
        "fields": _parts(findings, shown, baseline, "field"),
        "unlabelled_fields": _parts(findings, shown, baseline, "unlabelled_field"),
        "losses": [_loss(name, part) for name, lost in findings.losses.items() for part in lost],
    }
    if unproven:
        fields["likeliest_saving"] = rows.LikelySavingRow(
            **_saving_fields(findings, unproven.name, baseline),
            proven=False,
            more_questions=unproven.more_questions,
            more_dollars=findings.dollars_to_settle(),
        )
    if by and (groups := _parts(findings, shown, baseline, "group")):
        holds = shown == decided.ship or findings.gain(shown, baseline, 0.05).value >= -findings.goal.tolerance
        fields["breakdown"] = rows.BreakdownRow(**dict(groups), column=by, whole_holds=holds)
    return fields


def _verdict(test: Comparison, decided: Decision, baseline: str, saving: dict[str, Any]) -> rows.VerdictName:
    """What is shown of the prompt to ship or, if the baseline stays, whether its rival is shown to be worse."""
    if decided.ship == baseline:
        return "worse" if test.verdict == "worse" else "no_detectable_gain"
    if decided.reason == "best_bet":
        return "no_detectable_gain"
    # A cheaper prompt may have been tested against one that is itself shown to beat the baseline.
    is_ahead = decided.claim == "gain" and (saving["interval"][0] or 0) > 0
    if decided.reason == "more_accurate" or is_ahead:
        return "better"
    return "cheaper" if saving["cost"] > 0 else "no_detectable_gain"


def _holdout(test: Comparison) -> rows.HoldoutRow:
    return rows.HoldoutRow(
        name=test.winner,
        **gain_fields(test.gain),
        confidence=_confidence(test.alpha),
        look=test.look,
        fixed=test.fixed,
        broke=test.broke,
        differed=test.differed,
        detectable_gain=test.detectable,
        power="",
        runner_up=test.runner_up and _named_gain(*test.runner_up),
        planned=test.stopped_early and test.stopped_early[1],
        crossing=rows.GainRow(**gain_fields(test.crossing)) if test.crossing else None,
        length=test.length and _named_gain(*test.length),
    )


def _decision(findings: Findings, decided: Decision) -> rows.DecisionRow:
    return rows.DecisionRow(
        **gain_fields(findings.gain(decided.ship, decided.against, decided.alpha)),
        reason=decided.reason,
        against=decided.against,
        confidence=_confidence(decided.alpha),
        cheaper=list(decided.cheaper),
        **_off_the_limit(findings),
    )


def _off_the_limit(findings: Findings) -> dict[str, Any]:
    """The prompts that are too slow, by their held-out times or else by the search's, and those that have no times."""
    if (limit := findings.goal.max_latency) is None:
        return {}
    too_slow, untimed = [], []
    for prompt in findings.prompts:
        latency, was_tested = findings.latency(prompt, findings.holdout), bool(findings.holdout.replies(prompt))
        if was_tested and not latency:
            untimed.append(prompt.name)
        elif latency.p95 > limit if latency else findings.is_plainly_slow(prompt):
            too_slow.append(prompt.name)
    return {"too_slow": too_slow, "untimed": untimed}


def _latency(findings: Findings, baseline: Prompt, shipped: Prompt) -> rows.LatencyRow:
    times = (findings.latency(prompt, findings.holdout) for prompt in (baseline, shipped))
    before, after = (rows.TimesRow(**each._asdict()) if each else None for each in times)
    return rows.LatencyRow(before=before, after=after, limit=findings.goal.max_latency, sentence="")


def recommendation(findings: Findings, tolerance: float) -> rows.RecommendationRow | None:
    prompt, decided = findings.recommended, findings.decision
    if prompt is None or findings.book is None:
        return None
    is_a_bet = decided is not None and decided.reason == "best_bet"
    return rows.RecommendationRow(
        **identity_fields(prompt, findings.book.dials),
        basis="unchanged" if prompt is findings.book.baseline else "best_bet" if is_a_bet else "proven",
        sentences=[],
        most_accurate=decided.most_accurate if decided else None,
        cheapest_within_tolerance=prompt.name if decided and decided.reason == "holds" else None,
        tolerance=tolerance,
    )


def _agreement(findings: Findings, alpha: float) -> rows.AgreementRow | None:
    if not ((agreed := findings.agreement) and (book := findings.book)):
        return None
    own, base = findings.holdout.scores(book.baseline), agreed.cards[book.baseline.name]
    itself = findings.holdout.accuracy(own) if agreed.baseline_samples else None
    gains = {name: agreed.cards[name].gain_over(base, alpha) for name in agreed.differing}
    return rows.AgreementRow(
        with_itself=rounded(itself.value) if itself else None,
        with_itself_interval=interval(itself) if itself else None,
        scored=len(own),
        unscored=len(findings.holdout.by_question(book.baseline)) - len(own),
        disagreements=len(agreed.questions),
        labelled=agreed.labelled,
        labels_decide=agreed.labels_decide,
        true_gains=[
            rows.TrueGainRow(name=name, unlabelled=len(agreed.unlabelled[name]), **gain_fields(gain))
            for name, gain in gains.items()
            if agreed.labelled and gain.n
        ],
        sheets=list(map(str, agreed.sheets)),
        sentences=[],
    )


def _parts(findings: Findings, name: str, baseline: str, aspect: Aspect) -> rows.PartsRow | None:
    if not (found := [part for part in findings.parts[name] if part.aspect == aspect]):
        return None
    groups = [rows.GroupRow(**_part_fields(part, is_baseline=name == baseline)) for part in found]
    return rows.PartsRow(name=name, against=baseline, confidence=_confidence(found[0].alpha), groups=groups)


def _loss(name: str, part: Part) -> rows.LossRow:
    confidence = _confidence(part.alpha)
    return rows.LossRow(name=name, aspect=part.aspect, confidence=confidence, sentence="", **_part_fields(part))


def wrong_replies(findings: Findings) -> rows.WrongRepliesRow | None:
    if (wrong := findings.wrong_replies) is None:
        return None
    reply = " ".join(wrong.graded.reply.split())
    return rows.WrongRepliesRow(
        replies=wrong.replies,
        right=wrong.right,
        question=textwrap.shorten(wrong.question.text, 300),
        gold=wrong.question.answer[:200],
        reply="... " * (len(reply) > 400) + reply[-400:],
        answer=wrong.graded.answer,
        outcome=wrong.graded.outcome,
        reasoning_tokens=wrong.graded.reasoning_tokens,
    )


def _saving_fields(findings: Findings, name: str, baseline: str) -> dict[str, Any]:
    saved, board = findings.saving(name), findings.holdout
    measures = {"accuracy": saved.accuracy, "reply_tokens": saved.reply_tokens, "cost": saved.cost}
    # The prompt that ships may have gone on alone after the decision.
    asked, _ = (findings.comparison and findings.comparison.stopped_early) or (len(board.questions), 0)
    own = board.accuracy({q: score for q, score in board.scores(saved.prompt).items() if q < asked}, saved.alpha)
    return {
        "name": name,
        "against": baseline,
        "reply_tokens": round(saved.reply_tokens.saved, 6),
        "cost": round(saved.cost.saved, 6),
        **gain_fields(saved.gain),
        "confidence": _confidence(saved.alpha),
        "cost_unit": findings.cost_of.unit,
        "before": {key: round(pair.before, 9) for key, pair in measures.items()},
        "after": {key: rounded(pair.after, 9) for key, pair in measures.items()},
        "dollars_a_month": findings.cost_of.dollars_a_month(saved.cost.before - saved.cost.after),
        "score": {"n": own.n, "accuracy": rounded(own.value), "interval": interval(own)},
    }


def _part_fields(part: Part, is_baseline: bool = False) -> dict[str, Any]:
    gain = Estimate(part.gain.n, 0.0, 0.0, 0.0) if is_baseline else part.gain
    means = {"before": rounded(part.before), "after": rounded(part.after)}
    return {"value": part.name, "loses": part.loses, **means, **gain_fields(gain)}


def _named_gain(name: str, gain: Estimate) -> rows.NamedGainRow:
    return rows.NamedGainRow(name=name, **gain_fields(gain))


def _confidence(alpha: float) -> float:
    return round(1 - alpha, 6)
