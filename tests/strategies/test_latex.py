import re

import pytest

from stepdial.demos import Demo
from stepdial.text.latex import formulas, masked
from stepdial.text.sentences import sentences
from strategies import Compress, Condense, Expand
from strategies.reading.equations import equations, readable
from tests.strategies.samples import scripted

FRACTIONS = Demo.from_text(
    r"A jug holds $24$ cups, and $\frac{3}{4}$ of it is full. Ann pours out $5$ cups. How many cups are left?",
    r"The jug starts with $\frac{3}{4} \times 24 = 18$ cups. So the amount that is left is \( 18 - 5 = 13 \) cups.",
    "13",
)
ROOTS = Demo.from_text(
    r"If $f(x, y) = x^{2} - 5x + 6$, with $y \in \{1, 2\}$, what is the sum of the roots of $f$?",
    "We factor the polynomial as $x^{2} - 5x + 6 = (x - 2)(x - 3)$. That means that the roots satisfy\n"
    "\\[\n\\begin{aligned}\nx - 2 &= 0 \\\\\nx - 3 &= 0\n\\end{aligned}\n\\]\n"
    r"Then the sum of the roots is $a + b = 2 + 3 = 5 \text{ in all. Done}$.",
    "5",
)
BARE = Demo.from_text(
    "What is half of 8, plus 3?", r"Half of 8 is \frac{1}{2} \times 8 = 4. Then the total is $4 + 3 = 7$.", "7"
)
COUNTING = Demo.from_text(
    r"In how many ways can $2$ of $5$ books be picked? Answer Choices: (A) $\binom{5}{2}$ (B) $P(A) + 5!$",
    r"There are $5! / 3! = 20$ ordered pairs. Each pair is counted twice, so there are $$20 \div 2 = 10$$ ways.",
    "A",
)
TYPESET = (FRACTIONS, ROOTS, BARE, COUNTING)


def found(text):
    return [formula[0] for formula in formulas(text)]


@pytest.mark.parametrize(
    "text",
    [
        "She pays $5 + $3 = $8.",
        "It was $5 a day. That makes 35$ a week.",
        "The books cost 4*20 = $80$.",
        "So $5 + $3 = 8$",
        "Tickets are $5-$10, or 4$ and 6$ online.",
        "He had $ 5 and spent $ 3 .",
        "One is rated $$ on the site. The other is $$ too.",
        "Set $HOME_DIR first. Then read $PATH and ${name}.",
        r"Open C:\Users\ann first.",
    ],
)
def test_money_and_other_signs_are_not_latex(text):
    assert found(text) == []


def test_no_sentence_ends_inside_a_formula():
    assert len(ROOTS.steps) == 3
    assert ROOTS.steps[1].text.endswith(r"satisfy \[ \begin{aligned} x - 2 &= 0 \\ x - 3 &= 0 \end{aligned} \]")
    assert sentences(r"So $n! Q = 5$ holds. Then \(P. Q\) does.") == [r"So $n! Q = 5$ holds.", r"Then \(P. Q\) does."]


@pytest.mark.parametrize("demo", TYPESET)
@pytest.mark.parametrize(
    "module", [Expand(steps=30), Compress(1), Compress(9), Condense("notes"), Condense("equations")]
)
def test_every_template_copies_a_formula_whole_or_not_at_all(module, demo):
    (after,) = module(demos=[demo]).demos
    assert after != demo
    assert set(found(after.reasoning)) <= set(found(f"{demo.question}\n{demo.reasoning}"))
    assert not re.search(r"[\\${}^]|\b(?:frac|binom|aligned)\b", masked(after.reasoning))
    assert not re.search("[\U0002a700-\U0002b734]", after.reasoning)
    assert not any(each.false for each in equations(readable(after.reasoning)))


@pytest.mark.parametrize("demo", TYPESET)
@pytest.mark.parametrize("module", [Compress(9), Condense("notes"), Condense("equations")])
def test_shortening_loses_no_formula(module, demo):
    assert found(module(demos=[demo]).demos[0].reasoning) == found(demo.reasoning)


def test_a_typeset_sum_is_checked_like_a_plain_one():
    assert "13 + 5 = 18" in Expand(steps=3)(demos=[FRACTIONS]).demos[0].steps[-1].text


@pytest.mark.parametrize("first", [r"Full: $\frac{3}{4} \times 24 = 18", r"Full: $\frac34 \cdot 24 = 18$"])
def test_a_model_may_not_tear_or_retype_a_formula(first):
    writer, _ = scripted([f"{start}\nLeft: \\( 18 - 5 = 13 \\)" for start in (first, found(FRACTIONS.reasoning)[0])])
    result = Condense("notes", writer=writer)(demos=[FRACTIONS])
    assert len(result.rejected) == 1
    assert found(result.demos[0].reasoning) == found(FRACTIONS.reasoning)
