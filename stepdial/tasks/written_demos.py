"""Base demos for the datasets that publish no usable rationales.

They are model-written for this project, questions included. Each step is one sentence, and the tests check
every equation.
"""

from stepdial.demos import Demo, Step
from stepdial.tasks.task import with_choices


def _demo(question: str, *steps: str, answer: str) -> Demo:
    return Demo(question, tuple(Step(step) for step in steps), answer)


def _options(stem: str, *options: str) -> str:
    return with_choices(stem, dict(zip("ABCDE", options, strict=True)))


ARITHMETIC = (
    _demo(
        "A ferry left the dock with 46 passengers. At the island 19 passengers got off and 12 got on. "
        "How many passengers are on the ferry now?",
        "The ferry starts with 46 passengers.",
        "After 19 get off, there are 46 - 19 = 27 passengers.",
        "After 12 get on, there are 27 + 12 = 39 passengers.",
        answer="39",
    ),
    _demo(
        "A potter made 53 mugs, but 5 of them cracked. She packed the rest in crates of 8. "
        "How many crates did she fill?",
        "Only the mugs that did not crack are packed.",
        "That leaves 53 - 5 = 48 mugs.",
        "With 8 mugs in each crate, she fills 48 / 8 = 6 crates.",
        answer="6",
    ),
    _demo(
        "Imani saw 14 herons, 9 otters and 31 ducks at the lake. How many more ducks than herons did she see?",
        "The question compares ducks with herons, so the otters do not count.",
        "Imani saw 31 ducks and 14 herons.",
        "She saw 31 - 14 = 17 more ducks than herons.",
        answer="17",
    ),
    _demo(
        "A hotel has 7 rooms on the first floor and 5 rooms on the second. Each room needs 4 towels. "
        "How many towels does the hotel need?",
        "The rooms on both floors need towels.",
        "The hotel has 7 + 5 = 12 rooms.",
        "With 4 towels in each room, it needs 12 * 4 = 48 towels.",
        answer="48",
    ),
    _demo(
        "Otto had some stamps. He used 16 on letters and gave 7 to his aunt. Now he has 22 stamps. "
        "How many stamps did he have at first?",
        "Otto parted with 16 + 7 = 23 stamps.",
        "At first he had those stamps and also the 22 that are left.",
        "So he had 23 + 22 = 45 stamps at first.",
        answer="45",
    ),
    _demo(
        "Tessa bought 3 candles for $2.50 each and a vase for $6. She paid with $20. How much change did she get?",
        "The candles cost 3 * 2.50 = 7.50 dollars.",
        "With the vase, she spent 7.50 + 6 = 13.50 dollars.",
        "Her change is 20 - 13.50 = 6.50 dollars.",
        answer="6.5",
    ),
    _demo(
        "A tailor sews 9 buttons on each coat. He has to finish 13 coats and has already finished 5. "
        "How many more buttons will he sew?",
        "Only the unfinished coats still need buttons.",
        "He has 13 - 5 = 8 coats left.",
        "With 9 buttons on each, he will sew 8 * 9 = 72 more buttons.",
        answer="72",
    ),
    _demo(
        "A camp has 4 cabins with 6 children in each, and 11 more children in tents. All the children form "
        "5 equal teams. How many children are on each team?",
        "The cabins hold 4 * 6 = 24 children.",
        "With the tents, there are 24 + 11 = 35 children.",
        "They are shared equally among 5 teams.",
        "Each team has 35 / 5 = 7 children.",
        answer="7",
    ),
)

ALGEBRA = (
    _demo(
        _options(
            "A shop raises the price of a $160 tent by 25% and later cuts the new price by 10%. "
            "What is the final price?",
            *("$170", "$176", "$180", "$184", "$200"),
        ),
        "The rise is 160 * 0.25 = 40 dollars.",
        "The raised price is 160 + 40 = 200 dollars.",
        "The cut is 200 * 0.1 = 20 dollars.",
        "The final price is 200 - 20 = 180 dollars, which is option (C).",
        answer="C",
    ),
    _demo(
        _options(
            "A courier rides 36 km at 12 km/h and returns the same way at 18 km/h. What is her average speed?",
            *("14.4 km/h", "15 km/h", "15.6 km/h", "16 km/h", "30 km/h"),
        ),
        "The ride out takes 36 / 12 = 3 hours.",
        "The ride back takes 36 / 18 = 2 hours.",
        "She covers 36 + 36 = 72 km in 3 + 2 = 5 hours.",
        "Her average speed is 72 / 5 = 14.4 km/h, which is option (A).",
        answer="A",
    ),
    _demo(
        _options(
            "A choir has altos and tenors in the ratio 7:4, with 18 more altos than tenors. "
            "How many altos and tenors are there in all?",
            *("24", "42", "54", "60", "66"),
        ),
        "The altos exceed the tenors by 7 - 4 = 3 parts.",
        "One part is 18 / 3 = 6 singers.",
        "Together they make 7 + 4 = 11 parts.",
        "So there are 11 * 6 = 66 singers, which is option (E).",
        answer="E",
    ),
    _demo(
        _options(
            "The mean weight of 6 parcels is 14 kg. When one is removed, the mean of the rest is 13 kg. "
            "How heavy is the removed parcel?",
            *("15 kg", "19 kg", "20 kg", "21 kg", "27 kg"),
        ),
        "All 6 parcels weigh 6 * 14 = 84 kg.",
        "The remaining 5 parcels weigh 5 * 13 = 65 kg.",
        "The removed parcel weighs 84 - 65 = 19 kg, which is option (B).",
        answer="B",
    ),
    _demo(
        _options(
            "A drawer holds 4 new and 6 used batteries. Two are taken at random. "
            "What is the probability that both are used?",
            *("2/15", "1/5", "9/25", "1/3", "3/5"),
        ),
        "The drawer holds 4 + 6 = 10 batteries.",
        "There are 10 * 9 / 2 = 45 ways to take two batteries.",
        "There are 6 * 5 / 2 = 15 ways to take two used ones.",
        "The probability is 15 / 45 = 1/3, which is option (D).",
        answer="D",
    ),
)

COMMONSENSE = (
    _demo(
        "Could Isaac Newton have sent his results to a friend by telegraph?",
        "Isaac Newton died in 1727.",
        "The electric telegraph came into use in the 1830s.",
        "So the telegraph did not exist while Newton was alive.",
        answer="no",
    ),
    _demo(
        "Would a kitchen magnet pick up an ordinary sewing needle?",
        "Ordinary sewing needles are made of steel.",
        "Steel is mostly iron, and magnets attract iron.",
        "A needle is also very light.",
        "So a kitchen magnet would pick it up.",
        answer="yes",
    ),
    _demo(
        "Could every player in a string quartet be given a different season of the year?",
        "A string quartet has 4 players.",
        "A year has 4 seasons.",
        "So there are enough seasons for every player to get a different one.",
        answer="yes",
    ),
    _demo(
        "Could a truck drive from Lisbon to Reykjavik without being carried by a ship or plane?",
        "Lisbon is on the mainland of Europe.",
        "Reykjavik is on the island of Iceland.",
        "No bridge or tunnel links Iceland to the mainland.",
        "So a truck cannot get there by driving alone.",
        answer="no",
    ),
    _demo(
        "Would a bar of chocolate melt in a cup of freshly made tea?",
        "Chocolate melts at about 35 degrees Celsius.",
        "Freshly made tea is hotter than 70 degrees Celsius.",
        "So the tea is hot enough to melt the chocolate.",
        answer="yes",
    ),
    _demo(
        "Is a bowl of tzatziki a safe snack for someone who is allergic to milk?",
        "Tzatziki is made from yogurt, cucumber and garlic.",
        "Yogurt is made from milk.",
        "So tzatziki is not safe for someone who is allergic to milk.",
        answer="no",
    ),
)
