import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepdial.text.sentences import sentences, split_steps

PIECES = [
    *("The answer is 5.", "Answer:", "#### 5", "Step 2:", "1.", "2)", "- ", "* ", "Mr.", "U.S.", "a.m.", "e.g.", "No."),
    *("J.", "is", "So", "he", "Tom", "ft.", "3", "$1.50", "...", "**", "。", "他", *'.!?"()=+\n', " ", " ", ". ", ". "),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=16).map("".join)


@pytest.mark.parametrize(
    "marked",
    [
        "It costs $1.50.|Two cost $3.00.",
        "She had 5.|3 are left.|2.5 is half.",
        "Mr. Lee and Dr. Wu met Mrs. Roy.|They ate.",
        "Some fruit, e.g. Fuji apples, is red.|Some is not, i.e. 3 kinds.",
        "He left at 9 a.m. and came back at 5 p.m.|That is 8 hours.",
        "It opens at 9 a.m. Monday.|It shuts at 5 p.m.|Tom is late.",
        "The U.S. Navy is large.|It is in the U.S.|So it counts.",
        "J. K. Rowling met John F. Kennedy Jr. in St. Louis.|It rained.",
        "The writer is J. K. Rowling.|She is British.",
        "The first letter is A.|The second is B.|C is last.",
        "Tom is faster than B.|Mary is slower.",
        'The last letter of "Elon" is "n".|The last letter of "Musk" is "k".',
        'He said "Stop."|Then he left.',
        '"Is it red?" she asked.|It was.',
        "Count 1, 2, ... 10 and stop.|Hmm... maybe not...|Try again.",
        "It is 5! = 120.|Is that all?|Yes!|12 remain.",
        "It costs Rs. 500 on Jan. 5 at No. 10.|The verdict is no.|5 people agree.",
        "It is 5 ft. tall and weighs 3 lbs.|The box is small.",
        "Pens, pads, etc. are cheap.|So are clips, pins, etc.|Tom buys 3.",
        "he has 5 apples.|he eats 2.|x = 3.",
        "The sum is 7 (see above).|(This is odd.)|**Now add 1.**|Done.",
        "See example.com or v1.2.3 for 3.14.",
        "-5 + 8 = 3.|(2) * 3 = 6.",
    ],
)
def test_sentences_end_at_the_bars(marked):
    assert sentences(marked.replace("|", " ")) == marked.split("|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\r\n\r\n  two \t words\u2028three", ["one", "two words", "three"]),
        ("他有五个。他吃了两个！还剩三个。", ["他有五个。", "他吃了两个！", "还剩三个。"]),
        ("1. Add.\n2) Halve.\n- Round.\n* Check.\n• Stop.", ["Add.", "Halve.", "Round.", "Check.", "Stop."]),
        ("Step 1: Add 2.\n**Step 2:** Halve. Step 3. Stop.", ["Add 2.", "Halve.", "Stop."]),
        ("1. Add them. 2. Halve it.", ["Add them.", "Halve it."]),
        ("Step 2 gives 5.\n12.\n+ 3 = 8", ["Step 2 gives 5.", "12.", "+ 3 = 8"]),
        ("How many are left? 12. So she has enough.", ["How many are left?", "12.", "So she has enough."]),
        ("", []),
    ],
)
def test_lines_and_list_markers(text, expected):
    assert sentences(text) == expected


@pytest.mark.parametrize(
    "closing",
    [
        "The answer is 5.",
        "So the answer is (B).",
        "Therefore, the final answer is $1,200.50.",
        "The answer is 3/8.",
        'The answer is "nela".',
        "The answer is billing question.",
        "The answer is not spam.",
        "#### 5",
        "Answer: 5",
        "**Answer:**\n5",
        "$\\boxed{5}$",
        "The answer is 5.\n#### 5",
    ],
)
def test_a_bare_closing_answer_is_dropped(closing):
    assert split_steps(f"Add them. {closing}") == ["Add them."]
    assert sentences(f"Add them. {closing}") != ["Add them."]


@pytest.mark.parametrize(
    "closing",
    ["So the answer is 3 + 2 = 5.", "The answer is 5 because 2 were eaten.", "She has 5, so the answer is 5."],
)
def test_a_closing_sentence_with_working_stays(closing):
    assert split_steps(f"Add them. {closing}") == ["Add them.", closing]


def test_an_answer_before_the_end_stays():
    assert split_steps("The answer is 5. Check: 5 - 2 = 3.") == ["The answer is 5.", "Check: 5 - 2 = 3."]


@settings(max_examples=600)
@given(texts)
def test_splitting_again_changes_nothing(text):
    steps = split_steps(text)
    assert split_steps("\n".join(steps)) == steps
    assert all(step.splitlines() == [step] == [step.strip()] for step in steps)


@given(st.lists(st.sampled_from(["Mr.", "U.S.", "Tom", "he", "$1.50.", "345.", "...", "why?", '"no."', "。", "\n"])))
def test_no_text_is_lost(words):
    text = " ".join(words)
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())
