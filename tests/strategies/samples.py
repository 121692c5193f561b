"""Model-written demos of every kind that the strategies must handle, and a scripted writer."""

import threading

import dspy
from dspy.lm15 import Message, Response, Usage

from stepdial.demos import Demo

FERRY = Demo.from_text(
    "A ferry leaves with 46 passengers. At the island 19 get off and 12 get on. How many passengers are aboard now?",
    "The ferry starts with 46 passengers.\nAfter 19 get off, there are 46 - 19 = 27 passengers.\n"
    "After 12 get on, there are 27 + 12 = 39 passengers.",
    "39",
)
UNITS = Demo.from_text(
    "Mr. Okafor buys 6 trays of 8 seedlings. He pays $1.50 a seedling and gets 25% off. How much does he pay?",
    "First find the number of seedlings: 6 trays x 8 seedlings/tray = 48 seedlings\n"
    "The full price is 48 * $1.50 = $72.\nSo he pays $72 - 25% * $72 = $72 - $18 = $54.",
    "54",
)
UNWRITTEN = Demo.from_text(
    "Priya has 45 beads. She threads 27 on a necklace and shares the rest among 9 bracelets. "
    "How many beads are on each bracelet?",
    "Let's think step by step. Priya threads 27 of her 45 beads. That means 18 beads are left for 9 bracelets. "
    "So each bracelet gets 2 beads.",
    "2",
)
ALGEBRA = Demo.from_text(
    "Twice a number plus 5 is 17. What is the number?",
    "Let n be the number. Then 2n + 5 = 17. So 2n = 12. So n = 6.",
    "6",
)
CHOICE = Demo.from_text(
    "A tank holds 240 litres and is 3/4 full. Then 30 litres leak out. How much is left?\n"
    "Answer Choices: (A) 120 litres (B) 150 litres (C) 180 litres (D) 210 litres",
    "The tank starts with 3/4 x 240 = 180 litres.\nThat leaves 180 - 30 = 150 litres, which is option (B).",
    "B",
)
YES_NO = Demo.from_text(
    "Could a tortoise outrun a cheetah on open ground?",
    "A tortoise walks more slowly than a person.\nA cheetah is the fastest animal on land.\n"
    "So the tortoise would not keep up with the cheetah.",
    "no",
)
COIN = Demo.from_text(
    "A coin is heads up. Nora flips the coin. Edwin does not flip the coin. Tessa flips the coin. "
    'Malik flips the coin. Is the coin still heads up? Note that "flip" here means "reverse".',
    "The coin starts heads up.\nNora flips the coin, so it is tails up.\nEdwin does not flip the coin, so it stays "
    "tails up.\nTessa flips the coin, so it is heads up.\nMalik flips the coin, so it is tails up.",
    "no",
)
LETTERS = Demo.from_text(
    'Take the last letters of the words in "Nora Edwin Lucy" and concatenate them.',
    'The last letter of "Nora" is "a".\nThe last letter of "Edwin" is "n".\nThe last letter of "Lucy" is "y".\n'
    'Concatenating them in order gives "any".',
    "any",
)
LABEL = Demo.from_text(
    "My card was charged twice for the same order. Please refund one of the payments.",
    "The customer reports a duplicate charge. That is a problem with a payment, not with the product.",
    "billing",
)
SPANISH = Demo.from_text(
    "Ana tiene 12 manzanas y regala 5 a su hermano. ¿Cuántas manzanas le quedan?",
    "Ana empieza con 12 manzanas. Después de regalar 5, le quedan 12 - 5 = 7 manzanas.",
    "7",
)
CHINESE = Demo.from_text(
    "小明有12个苹果。他给了妹妹5个。他还剩多少个苹果？", "小明原来有12个苹果。给出5个后还剩12-5=7个。", "7"
)
ONE_STEP = Demo.from_text("A box holds 6 eggs. How many eggs are in 4 boxes?", "There are 6 * 4 = 24 eggs.", "24")
NO_STEPS = Demo(ONE_STEP.question, (), "24")

EVERY_KIND = (FERRY, UNITS, UNWRITTEN, ALGEBRA, CHOICE, YES_NO, COIN, LETTERS, LABEL, SPANISH, CHINESE, ONE_STEP)


def added(demo):
    return [step.text for step in demo.steps if step.origin not in ("base", "merged")]


class Script:
    """An engine that answers with `reply(last_message)` and keeps every request."""

    def __init__(self, reply):
        self.reply = reply
        self.requests = []
        self.lock = threading.Lock()

    def complete(self, request):
        with self.lock:
            self.requests.append(request)
        message = Message.assistant(self.reply(request.messages[-1].text))
        usage = Usage(input_tokens=1, output_tokens=1)
        return Response(id=None, model=request.model, message=message, finish_reason="stop", usage=usage)

    @property
    def prompts(self):
        return [request.messages[-1].text for request in self.requests]


def scripted(reply):
    """A writer and its engine. `reply` is a function of the prompt, or a list of replies to give in turn."""
    replies = iter(reply) if isinstance(reply, list) else None
    engine = Script((lambda prompt: next(replies)) if replies else reply)
    return dspy.LM("test/writer", engine=engine, cache=False, num_retries=0), engine
