"""One race among a search's prompts. The race itself knows only numbered candidates and questions."""

from collections.abc import Sequence
from dataclasses import replace

from sweeps.evaluate.scoreboard import Cell
from sweeps.findings.findings import Findings
from sweeps.goals.scorecard import Scorecard
from sweeps.space.prompts import Prompt


class Heat:
    """The goal's race of `newcomers` against `leaders`, in at most `calls` cells.

    A leader's trial has finished, so it is asked nothing more. The newcomers get the questions that the first race drew
    at random for its leader, and the leaders' other questions only help to rank those.
    """

    def __init__(
        self, findings: Findings, newcomers: Sequence[Prompt], leaders: Sequence[Prompt], calls: int, holdout: int
    ) -> None:
        assert findings.book is not None
        self._findings, self._board, self._leaders = findings, findings.search, leaders
        # An exact tie goes to the earlier entrant, which should be the cheaper.
        self.entrants = sorted((p for p in (*leaders, *newcomers) if not p.ruled_out), key=lambda prompt: prompt.size)
        self._others = [prompt for prompt in findings.ranked if prompt not in self.entrants]
        self._open = self._questions = list(range(len(self._board.questions)))
        if leaders:
            self._open = max((sorted(self._board.fair_scores(prompt)) for prompt in findings.ranked), key=len)
            answered = {question for leader in leaders for question in self._board.scores(leader)}
            self._questions = [*self._open, *sorted(answered.difference(self._open))]
        self._race = findings.goal.race(self._cards(), findings.book.baseline.name, len(self._open), calls, holdout)

    @property
    def is_over(self) -> bool:
        return not self._race.next_rung()

    @property
    def alive(self) -> list[Prompt]:
        return [self.entrants[place] for place in self._race.alive]

    def next_cells(self) -> list[Cell]:
        cells = ((self.entrants[place], self._questions[turn]) for place, turn in self._race.next_rung())
        return [cell for cell in cells if cell[0] not in self._leaders]

    def record(self, cells: Sequence[Cell]) -> None:
        """Give the race the scores of the cells, which are on the board, and mark those that are no random sample."""
        race, board, rung, cards = self._race, self._board, self._race.next_rung(), self._cards()
        for place, prompt in enumerate(self.entrants):
            if prompt.ruled_out:
                race.withdraw(place)
        race.record({(place, turn): cards[place].scores.get(turn) for place, turn in rung}, [c.cost for c in cards])
        if not self._leaders:
            board.picked |= set(cells)
            for place, prompt in enumerate(self.entrants):
                board.picked -= {(prompt, question) for question in race.fair_questions(place)}

    def ranking(self) -> list[Prompt]:
        """Every prompt that has raced, best first. A newcomer that beat no leader has not been shown to beat anyone."""
        ranking = [self.entrants[place] for place in self._race.ranking() if self._board.scores(self.entrants[place])]
        cut = max((place + 1 for place, prompt in enumerate(ranking) if prompt in self._leaders), default=0)
        return [prompt for prompt in (*ranking[:cut], *self._others, *ranking[cut:]) if not prompt.ruled_out]

    def _cards(self) -> list[Scorecard]:
        """The entrants' cards, with the scores numbered as the race numbers its questions."""
        cards = (self._findings.scorecard(prompt, self._board, steering=True) for prompt in self.entrants)
        return [
            replace(card, scores={turn: card.scores[q] for turn, q in enumerate(self._questions) if q in card.scores})
            for card in cards
        ]
