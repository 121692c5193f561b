import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepdial.answers import canonical, extract, same_answer, symbolic
from stepdial.answers.markup import boxed, is_latex
from tests.planted import answers_of, peak_at, planted, result_of, run_here, served, write_sheet
from tests.scripted import Scripted

# Model-written, in the shapes of MATH's golds.
SHAPES = r"""
\left( 5, \frac{\pi}{3} \right) ; p - q ; \frac{17}{3} ; \text{Marta} ; 75^\circ ; 2\sqrt{19} ; 7 - 2i ; -40 ; \pi
4,\!800 ; 10{,}080 ; \$18.90 ; \$32,\!348 ; 35\% ; .0625 ; 61_8 ; 2103_{5} ; 3 \pm \sqrt{11} ; 1,-2 ; 3, 5, 7
\{1\pm\sqrt{5},-2\} ; (-\infty, 2) \cup (3, \infty) ; x \in [-2,7] ; \left[ \frac{1}{2}, \frac{4}{3} \right)
\begin{pmatrix} -1/3 \\ 2/3 \\ 5/3 \end{pmatrix} ; \begin{bmatrix} 1 & 0 \\[2pt] 0 & 1 \end{bmatrix} ; \text{(C)}
y = 2x + 3 ; 5x - 7y + 11z + 4 = 0 ; x^5 - x^4 + x - 1 ; \frac{270}7\text{ degrees} ; 864 \mbox{ inches}^2
5.4 \text{ cents} ; 1\frac{4}{5} ; 137 \frac{1}{2} ; \frac 59 ; \dfrac{17}{50} ; \cot x ; (a+5)(b+2) ; 6r^2-4r-24
2k ; i ; 12! ; 3:4 ; ab ; \text{no solution} ; \text{4:30 p.m.} ; 0.\overline{36} ; 2^{2005} ; \sqrt[3]{2}
-\frac{\pi}{6} ; x > 3 ; \infty ; 3R^2 ; \left\{ x \mid x \ne 1 \right\} ; \text{even} ; a + bc ; 2 \text{ and } 3
\lfloor x \rfloor ; f'(x) ; (2,12) \cup (12,102) ; |x| ; \text{undefined}
"""
GOLDS = [gold for line in SHAPES.strip().splitlines() for gold in line.split(" ; ")]
FRAMES = [
    "The answer is %s.",
    "So the answer is $%s$. I hope it is correct.",
    "We get 2 + 2 = 4, so\n\\[\n\\boxed{%s}\n\\]\nThis answer is in its simplest form.",
    "**Final answer:**\n\\[\n%s\n\\]",
    "The answer is \\(%s\\), because 2 + 2 = 4.",
    "2 + 2 = 4\n#### %s",
]


@pytest.mark.parametrize("gold", GOLDS)
def test_a_gold_matches_itself_without_sympy(gold, monkeypatch):
    monkeypatch.delattr(symbolic, "equivalent")
    assert canonical(canonical(gold, "math"), "math") == canonical(gold, "math")
    for frame in FRAMES:
        assert same_answer(extract(frame % gold, "math"), gold, "math"), frame


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is 49π square units.", r"49\pi"),
        ("The answer is 3√17 cm².", r"3\sqrt{17}"),
        ("The answer is 2*sqrt(x+1).", r"2*\sqrt{x+1}"),
        ("The answer is x² − 1.", "x^{2} - 1"),
        ("The answer is the point $(3, 4)$.", "(3, 4)"),
        ("The answer is $1$ and $-2$.", "1 and -2"),
        ("The answer is Marta.", "Marta"),
        ("The answer is **x**2 + 1**.", "x^2 + 1"),
        ("The answer is an ellipse.", "ellipse"),
        ("The answer is $\\boxed 5$.", "5"),
        ("The answer is $\\sqrt{2}$ (the diagonal).", r"\sqrt{2}"),
        ("The answer is undefined.", "undefined"),
        ("The answer is $\\frac{1}{2}$ (about 0.5).", r"\frac{1}{2}"),
        ("So $x = \\boxed{2}$ or $x = \\boxed{-3}$.", "2, -3"),
        ("First $\\boxed{2}$. Wait, I forgot the sign. So it is $\\boxed{-2}$.", "-2"),
        ("The answer is $\\sqrt2$. Sorry, that should be $\\sqrt3$.", r"\sqrt3"),
        ("The radius is 3.\nTherefore the area is $9\\pi$.", r"9\pi"),
        ("The area is $9\\pi$ because the radius is 3.", r"9\pi"),
        ("$\\frac{3}{4}$", r"\frac{3}{4}"),
        ("The answer is $\\boxed{\\frac{1}{", None),
        ("We expand it: $x^2 + 2x +", None),
        ("I cannot solve this.", None),
        ("The answer is unknown.", None),
        ("I put the answer in \\boxed{}.", None),
    ],
)
def test_reading(reply, expected):
    assert extract(reply, "math") == expected


@pytest.mark.parametrize(
    ("given", "gold"),
    [
        (r"\sqrt{63}", r"3\sqrt7"),
        ("0.5", r"\frac12"),
        (r"\frac{9}{5}", r"1\frac{4}{5}"),
        ("4800", r"4,\!800"),
        ("18.9", r"\$18.90"),
        ("35", r"35\%"),
        ("75", r"75^{\circ}"),
        ("864", r"864 \mbox{ inches}^2"),
        ("61", "61_8"),
        ("7{,}5", "7.5"),
        (r"\frac{10,000}{3}", r"\frac{10000}{3}"),
        ("2^{-100}", r"\frac{1}{2^{100}}"),
        ("C", r"\text{(C)}"),
        ("Even", r"\text{even}"),
        ("-2 and 1", "1,-2"),
        (r"3 - \sqrt{11}, 3 + \sqrt{11}", r"3 \pm \sqrt{11}"),
        ("x = 5", "5"),
        ("5", "x=5"),
        ("(x+1)^2", "x^2 + 2x + 1"),
        ("[-2, 7]", r"x \in [-2,7]"),
        (r"-2 \le x \le 7", "[-2,7]"),
        ("(0.5, 3)", r"\left( \frac{1}{2}, 3 \right)"),
        (r"\frac{\sqrt2}{2} \approx 0.707", r"\frac{1}{\sqrt{2}}"),
        (r"\begin{bmatrix} 0.5 \\ 2 \end{bmatrix}", r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}"),
        ("-2i + 7", "7 - 2i"),
        (r"\frac{4}{11}", r"0.\overline{36}"),
    ],
)
def test_same(given, gold):
    assert same_answer(given, gold, "math")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(3,4)", "[3,4]"),
        ("(3,4]", "[3,4)"),
        ("(a,b)", "[a,b]"),
        ("(1,2)", r"\{1,2\}"),
        ("(1,2,3)", "(3,2,1)"),
        ("(3,4)", "(4,3)"),
        (r"(0,1) \cup (2,3)", r"(0,1) \cup [2,3)"),
        ("61_8", "61_9"),
        ("2m", "2"),
        ("2k", "2000"),
        ("2^{-100}", "2^{-101}"),
        ("(1,2,3)", r"\{1,2,3\}"),
        ("30", r"\sin 30"),
        ("0.33", r"\frac13"),
        ("0.0000001", "0.0000002"),
        ("3", r"\pm 3"),
        ("1", "1,-2"),
        ("12", "1 2"),
        ("1, 200", "1,200"),
        (r"4:30 \text{ a.m.}", r"4:30 \text{ p.m.}"),
        (r"\text{east}", r"\text{seat}"),
        (r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}", r"\begin{pmatrix} 1 & 3 \\ 2 & 4 \end{pmatrix}"),
    ],
)
def test_different(first, second):
    assert not same_answer(first, second, "math")
    assert not same_answer(second, first, "math")


def test_a_hang_costs_only_its_own_reply(monkeypatch):
    monkeypatch.setattr(symbolic, "MOST_SECONDS", 1.5)
    answers = [r"\sqrt{9}", "9^{9^{9^9}}", *(f"{n + 3} - {n}" for n in range(6))]
    with ThreadPoolExecutor(8) as threads:
        grades = list(threads.map(lambda answer: same_answer(answer, "3", "math"), answers))
    assert grades == [True, False, *[True] * 6]


def test_a_script_needs_no_main_guard_and_never_imports_sympy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom stepdial.answers import same_answer\nprint('loky' in sys.modules)\n"
        "print(same_answer('2x', 'x + x', 'math'), 'sympy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("False\nTrue False\n", "")


def test_recognising_latex():
    assert all(map(is_latex, [r"\frac12", r"3\sqrt7", "x^2", "$(3, 4)$", r"35\%", r"\text{even}", "2103_{5}"]))
    assert not any(map(is_latex, ["12", "3/4", "$5-$10", r"C:\temp\input", "snake_case", "^_^", "(3, 4)", "Paris"]))


def test_the_last_closed_box():
    assert boxed(r"\boxed{1}, so $\boxed{ \left\{ \frac{1}{2} \right. }$ or \boxed{3") == r"\left\{ \frac{1}{2} \right."
    assert boxed("no box") is None


def test_a_sweep_grades_latex(tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    sheet = write_sheet(tmp_path / "pens.csv", 100, change=lambda row: row | {"answer": row["answer"] + r"\sqrt{2}"})
    respond, out = planted(peak_at(2)), tmp_path / "run"

    def in_latex(body):
        return re.sub(r"(\d+)\.$", r"$\\boxed{\\sqrt2 \\cdot \1}$.", respond(body))

    small = ("--steps", "0,2", "--search", 20, "--holdout", 20, "--mixes", 0, "--no-references")
    with Scripted(in_latex) as server:
        assert run_here("sweep", sheet, "--kind", "math", *served(server, out), *small) == 0
    assert result_of(out)["best"]["steps"] == 2
    for row in answers_of(out):
        assert row["score"] == (row["answer"].split()[-1] == row["gold"].partition("\\")[0])
