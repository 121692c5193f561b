"""DSPy modules that lengthen, shorten and corrupt the reasoning in few-shot demos."""

from strategies.compress import Compress
from strategies.condense import Condense
from strategies.corruptions.alter_question import AlterQuestion
from strategies.corruptions.filler import Filler
from strategies.corruptions.wrong_step import WrongStep
from strategies.expand import Expand
from strategies.make_equation import MakeEquation
from strategies.read_again import ReadAgain
from strategies.repeat_state import RepeatState
from strategies.self_verify import SelfVerify
from strategies.strategy import Strategy
from strategies.styles.answer import AnswerOnly
from strategies.styles.equations import Equations
from strategies.styles.notes import Notes
from strategies.styles.own import Own
from strategies.styles.style import Style
from strategies.think_about_word import ThinkAboutWord

__all__ = [
    "AlterQuestion",
    "AnswerOnly",
    "Compress",
    "Condense",
    "Equations",
    "Expand",
    "Filler",
    "MakeEquation",
    "Notes",
    "Own",
    "ReadAgain",
    "RepeatState",
    "SelfVerify",
    "Strategy",
    "Style",
    "ThinkAboutWord",
    "WrongStep",
]
