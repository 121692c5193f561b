"""The warnings that need single replies or requests, which a result does not hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import median

from programs.prompt_file.program import PromptFileProgram
from stepdial.errors import setting
from stepdial.models.ledger import Spent
from stepdial.models.verbatim import LIMITS
from stepdial.tasks import Splits
from stepdial.tasks.wording import quoted
from stepdial.text.objects import is_free_text
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.findings.findings import Findings
from sweeps.planning.budget import Caps
from sweeps.runs.words.warnings import COMMON_LOSS
from sweeps.space.prompts import Prompt
from sweeps.wording import dollars

BARE_REPLY_WORDS = 6


def chance_of(splits: Splits) -> float:
    """The accuracy of always giving the commonest answer."""
    answers = Counter(question.answer for question in splits.holdout_order)
    commonest = answers.most_common(1)[0][1]
    return (commonest if commonest > 1 else 0) / answers.total()


def failures(prompts: Sequence[Prompt], *boards: Scoreboard) -> Iterator[str]:
    """A warning for each way that calls failed, which says whether they count as wrong."""
    failed: Counter[str | None] = Counter()
    wrong: Counter[str | None] = Counter()
    for board, prompt in product(boards, [prompt for prompt in prompts if not prompt.ruled_out]):
        counted = board.counted_as_wrong(prompt)
        for question, repeat, graded in board.rows(prompt):
            failed[graded.failure] += 1
            wrong[graded.failure] += graded.score is not None or (question, repeat) in counted
    for failure, what in {
        "no_reply": "failed even after retries; run the same command to ask them again",
        "refused": "were refused by a content filter",
        "too_long": "had a question too long for the context window",
        "not_judged": "got no verdict from the judge",
    }.items():
        if count := failed[failure]:
            fate = "They are left out of the scores, not counted as wrong."
            if wrong[failure]:
                some = "They" if wrong[failure] == count else f"Of those, {wrong[failure]}"
                fate = f"{some} count as wrong, so that no prompt gains by failing."
            yield f"{count} of the calls {what}. {fate}"


def unanswered_baseline(prompts: Sequence[Prompt], board: Scoreboard) -> Iterator[str]:
    if board.baseline is None:
        return
    asked = {question for question, _, _ in board.rows(board.baseline)}
    answered = {question for prompt in prompts for question in board.by_question(prompt)}
    lacking = (asked & answered) - board.by_question(board.baseline).keys() - board.scores(board.baseline).keys()
    if len(lacking) >= COMMON_LOSS * len(asked) > 0:
        yield (
            f"The baseline got no reply to {len(lacking)} of its {len(asked)} held-out questions, which another prompt "
            f"answered. Its score and the verdict are only for the rest. Raise {setting('timeout')} if it is slow."
        )


def changed_format(findings: Findings) -> Iterator[str]:
    """Warn if the prompt to ship changes the reply format or the settings of the user's prompt file."""
    shipped = findings.recommended
    if not (findings.book and shipped and isinstance(program := shipped.program, PromptFileProgram)):
        return
    was, is_now = (_form_of_replies(prompt, findings) for prompt in (findings.book.baseline, shipped))
    is_prose = program.replies.has_room and not (program.replies.answer or program.replies.is_whole)
    if was and is_now and was != is_now and is_prose:
        yield f"The format of the replies changes: they held {was}, and now hold {is_now}. Check what reads them."
    if findings.measure == "agreement" and shipped is not findings.book.baseline:
        yield from _uncompared(findings.holdout, findings.book.baseline, shipped)
    sent, own = shipped.request, program.file.settings
    changed = [name for name in (*program.overrides, *own) if name not in LIMITS and sent.get(name) != own.get(name)]
    if changed and not program.translation_for(shipped.model):
        settings = (f"{name} {sent[name]}" if name in sent else f"no {name}" for name in dict.fromkeys(changed))
        yield f"It was measured with {' and '.join(settings)}, which is not what {program.file_name} says."


def changed_fields(findings: Findings) -> Iterator[str]:
    """An example of a field with no gold that changes, in the prompt to ship and in any finalist that loses by it."""
    board = findings.holdout
    for name, parts in findings.parts.items():
        assert findings.book is not None
        prompt, theirs = findings.book.named(name), dict(board.answered(findings.book.baseline))
        fields = [
            part.name
            for part in parts
            if part.aspect == "unlabelled_field"
            and (part.loses or (prompt is findings.recommended and part.gain.high < 0))
        ]
        changes = (
            (field, theirs[place].fields.get(field), reply.fields.get(field))
            for field, (place, reply) in product(fields, board.answered(prompt))
            if place in theirs and reply.answer == theirs[place].answer
        )
        if change := next((each for each in changes if each[1] != each[2]), None):
            field, before, after = (quoted(text or "", 80) for text in change)
            yield f"In some replies {prompt.title} changes {field}, as from {before} to {after}. Check what reads it."


def _uncompared(board: Scoreboard, baseline: Prompt, shipped: Prompt) -> Iterator[str]:
    """A warning for each field of the replies that is prose, on which agreement says nothing."""
    sides = [[reply.fields for reply in board.replies(prompt)] for prompt in (baseline, shipped)]
    for name in dict.fromkeys(name for fields in sides[0] for name in fields):
        if all(sides) and is_free_text("", [fields.get(name, "") for fields in sides[0]]):
            before, after = (median(len(fields.get(name, "").split()) for fields in side) for side in sides)
            yield (
                f'The field "{name}" is free text, so agreement cannot show that it is as good. It goes from '
                f"{before:.0f} words to {after:.0f}. To test it, sweep with --scorer judge:MODEL."
            )


def _form_of_replies(prompt: Prompt, findings: Findings) -> str | None:
    words = [len(each.reply.split()) for board in (findings.search, findings.holdout) for each in board.replies(prompt)]
    if not words:
        return None
    return "the answer alone" if median(words) <= BARE_REPLY_WORDS else "reasoning too"


def caps_passed(spent: Spent, caps: Caps, before: Spent) -> Iterator[str]:
    """A warning if the bills passed the cap. `before` was spent earlier, under caps that may have been higher."""
    if caps.cost is not None and spent.known_cost > max(caps.cost, before.known_cost):
        yield (
            f"The run spent {dollars(spent.known_cost)}, which is past its cap of {dollars(caps.cost)}: the server "
            "billed more tokens than the requests allowed."
        )
