"""One race among a search's prompts. The race itself knows only numbered candidates and questions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sweeps.evaluate.scoreboard import Cell
from sweeps.findings.findings import Findings
from sweeps.goals.goal import LEADERS
from sweeps.goals.scorecard import Scorecard
from sweeps.space.prompts import Prompt

# Picked questions give no score to report, so this share of a later race's calls goes to random ones for its winners.
TOP_UP_SHARE = 0.15


class Heat:
    """The goal's race of `newcomers` against `leaders`, in at most `calls` cells.

    A leader's trial has finished, so it is asked nothing more, and the newcomers get questions that the best-measured
    prompts have answered. The first of those were drawn at random.
    """

    def __init__(
        self, findings: Findings, newcomers: Sequence[Prompt], leaders: Sequence[Prompt], calls: int, holdout: int
    ) -> None:
        assert findings.book is not None
        self._findings, self._board, self._leaders = findings, findings.search, leaders
        # An exact tie goes to the earlier entrant, which should be the cheaper.
        self.entrants = sorted((p for p in (*leaders, *newcomers) if not p.ruled_out), key=lambda prompt: prompt.size)
        self._others = [prompt for prompt in findings.ranked if prompt not in self.entrants]
        self._random = self._questions = list(range(len(self._board.questions)))
        if leaders:
            self._random = max((sorted(self._board.fair_scores(prompt)) for prompt in findings.ranked), key=len)
            answered = {question for leader in leaders for question in self._board.scores(leader)}
            self._questions = [*self._random, *sorted(answered.difference(self._random))]
        self._top_up = round(TOP_UP_SHARE * calls) if leaders and findings.goal.picks_questions else 0
        baseline = findings.book.baseline.name
        self._race = findings.goal.race(self._cards(), baseline, len(self._questions), calls - self._top_up, holdout)
        self._withdraw()

    @property
    def is_over(self) -> bool:
        return not (self._race.next_rung() or self.next_cells())

    @property
    def alive(self) -> list[Prompt]:
        """Those that have not been dropped. A later race that picks questions ends with none but the leaders."""
        alive = [self.entrants[place] for place in self._race.alive]
        if self._leaders and self._findings.goal.picks_questions and not self._race.next_rung():
            return [prompt for prompt in self.ranking()[:LEADERS] if prompt in alive]
        return alive

    def next_cells(self) -> list[Cell]:
        """The next rung. After the last, the newcomers that lead get the random questions that they lack."""
        if rung := self._race.next_rung():
            cells = ((self.entrants[place], self._questions[turn]) for place, turn in rung)
            return [cell for cell in cells if cell[0] not in self._leaders]
        asked = {prompt: self._asked(prompt) for prompt in self.alive if prompt not in self._leaders}
        return [(prompt, q) for q in self._random for prompt in asked if q not in asked[prompt]][: self._top_up]

    def record(self, cells: Sequence[Cell]) -> None:
        """Give the race the scores of the cells, which are on the board, and mark those that are no random sample."""
        race, board, rung, cards = self._race, self._board, self._race.next_rung(), self._cards()
        self._withdraw()
        if rung:
            race.record({(at, turn): cards[at].scores.get(turn) for at, turn in rung}, [card.cost for card in cards])
        else:
            self._top_up = 0
        board.picked |= set(cells)
        for place, prompt in enumerate(self.entrants):
            if prompt not in self._leaders:
                fair = {self._questions[turn] for turn in race.fair_questions(place)}.intersection(self._random)
                fair.update(takewhile(self._asked(prompt).__contains__, self._random) if self._leaders else ())
                board.picked -= {(prompt, question) for question in fair}

    def ranking(self) -> list[Prompt]:
        """Every prompt that has raced, best first. A newcomer that beat no leader has not been shown to beat anyone."""
        ranking = [self.entrants[place] for place in self._race.ranking() if self._board.scores(self.entrants[place])]
        cut = max((place + 1 for place, prompt in enumerate(ranking) if prompt in self._leaders), default=0)
        return [prompt for prompt in (*ranking[:cut], *self._others, *ranking[cut:]) if not self._is_out(prompt)]

    def _withdraw(self) -> None:
        for place, prompt in enumerate(self.entrants):
            if prompt.ruled_out or (self._is_out(prompt) and not self._findings.goal.exhaustive):
                self._race.withdraw(place)

    def _is_out(self, prompt: Prompt) -> bool:
        """Whether it cannot ship. The baseline stays however slow it is, as the others are measured against it."""
        return bool(prompt.ruled_out) or (prompt is not self._board.baseline and self._findings.is_plainly_slow(prompt))

    def _asked(self, prompt: Prompt) -> set[int]:
        return {question for question, _, _ in self._board.rows(prompt)}

    def _cards(self) -> list[Scorecard]:
        """The entrants' cards, with the scores numbered as the race numbers its questions."""
        cards = []
        for prompt in self.entrants:
            card = self._findings.scorecard(prompt, self._board, steering=True)
            scores = {turn: card.scores[q] for turn, q in enumerate(self._questions) if q in card.scores}
            cards.append(replace(card, scores=scores, is_finished=prompt in self._leaders))
        return cards
