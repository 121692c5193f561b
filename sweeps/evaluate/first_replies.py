"""Stopping a sweep whose first replies are nearly all wrong, which points to a fault in the data."""

import threading
from collections import Counter
from collections.abc import Collection

from stepdial.tasks import Question
from sweeps.evaluate.scoreboard import Graded
from sweeps.space.prompts import Prompt

FEWEST_REPLIES = 40
FEWEST_QUESTIONS = 6
FEWEST_A_PROMPT = 3
MOST_RIGHT = 0.04


class NearlyAllWrong(Exception):
    """Stops the sweep. `graded` is one of the wrong replies, to be shown beside the gold answer of its `question`."""

    def __init__(self, replies: int, right: int, question: Question, graded: Graded) -> None:
        super().__init__(f"{right} of the first {replies} replies were right.")
        self.replies, self.right, self.question, self.graded = replies, right, question, graded


class FirstReplies:
    """Collects new replies from any thread, and checks them once there are enough."""

    def __init__(self) -> None:
        self._prompts: Collection[Prompt] = ()
        self._lock = threading.Lock()
        self._seen: list[tuple[Prompt, Question, Graded]] | None = []

    def watch(self, prompts: Collection[Prompt]) -> None:
        """Check the replies of these prompts, once each has given a few."""
        self._prompts = prompts

    def add(self, prompt: Prompt, question: Question, graded: Graded) -> None:
        with self._lock:
            if (seen := self._seen) is None or prompt not in self._prompts:
                return
            seen.append((prompt, question, graded))
            replies = [row for row in seen if row[2].score is not None]
            asked = Counter(prompt for prompt, _, _ in seen)
            if (
                len(replies) < FEWEST_REPLIES
                or len({question.id for _, question, _ in replies}) < FEWEST_QUESTIONS
                or min(asked[prompt] for prompt in self._prompts) < FEWEST_A_PROMPT
            ):
                return
            self._seen = None
        right = Counter(prompt for prompt, _, graded in replies if graded.score)
        if right.total() <= MOST_RIGHT * len(replies) and max(right.values(), default=0) <= 1:
            _, question, graded = next(row for row in replies if not row[2].score)
            raise NearlyAllWrong(len(replies), right.total(), question, graded)
