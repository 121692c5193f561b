"""Buying all sides of a comparison together, since a served model can change at any time and need not say so."""

from collections.abc import Callable, Sequence

from stepdial.digest import digest
from stepdial.models.failures import Cap
from stepdial.tasks import Question
from sweeps.evaluate.scoreboard import Cell, Scoreboard
from sweeps.models import Models
from sweeps.space.prompts import Prompt


def ask_together(
    ask_cells: Callable[[Sequence[Cell]], Cap | None],
    board: Scoreboard,
    cells: Sequence[Cell],
    models: Models,
    is_stored: Callable[[Prompt, Question], bool],
) -> Cap | None:
    """Ask the cells. A reply is replayed only if this run bought it to compare these same prompts.

    If a call that failed in an earlier invocation now gets its reply, that question is bought anew for every prompt.
    A question for which every prompt's reply `is_stored` with no scope keeps those replies.
    """
    prompts, places = list(dict.fromkeys(cell[0] for cell in cells)), list(dict.fromkeys(cell[1] for cell in cells))
    store, run_id = models.store, models.ledger.run_id
    broken, renewed = f"pairs that lacked a reply in {run_id}", f"pairs that were bought anew in {run_id}"
    scope, outdated = digest([run_id, sorted({prompt.fingerprint for prompt in prompts})]), set(store.recall(renewed))

    def pair(place: int) -> str:
        return f"{board.scopes.get(place, '')} {board.questions[place].id}"

    def ask(places: Sequence[int]) -> Cap | None:
        for place in places:
            while pair(place) in outdated:
                board.scopes[place] = digest([board.scopes.get(place), run_id])
        cap = ask_cells([(prompt, place) for prompt in prompts for place in places])
        for place in lacking(places):
            store.remember(broken, pair(place))
        return cap

    def lacking(places: Sequence[int]) -> set[int]:
        return {place for prompt in prompts for place, _, reply in board.rows(prompt) if reply.may_pass} & {*places}

    board.scopes |= {at: scope for at in places if not all(is_stored(each, board.questions[at]) for each in prompts)}
    was_broken, cap = set(store.recall(broken)), ask(places)
    if not (mended := sorted({place for place in places if pair(place) in was_broken} - lacking(places))):
        return cap
    for place in mended:
        store.remember(renewed, pair(place))
        outdated.add(pair(place))
        board.forget(place)
    return cap or ask(mended)
