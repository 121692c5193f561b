"""DSPy modules that lengthen, shorten and corrupt the reasoning in few-shot demos."""

from strategies.compress import Compress
from strategies.corruptions.alter_question import AlterQuestion
from strategies.corruptions.filler import Filler
from strategies.corruptions.wrong_step import WrongStep
from strategies.expand import Expand
from strategies.make_equation import MakeEquation
from strategies.read_again import ReadAgain
from strategies.recipe import Recipe
from strategies.repeat_state import RepeatState
from strategies.self_verify import SelfVerify
from strategies.strategy import Strategy
from strategies.think_about_word import ThinkAboutWord

__all__ = [
    "AlterQuestion",
    "Compress",
    "Expand",
    "Filler",
    "MakeEquation",
    "ReadAgain",
    "Recipe",
    "RepeatState",
    "SelfVerify",
    "Strategy",
    "ThinkAboutWord",
    "WrongStep",
]
