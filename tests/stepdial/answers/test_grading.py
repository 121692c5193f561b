"""Replies as models in other families and languages write them. All are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from stepdial.answers import extract, same_answer

CASES = [json.loads(line) for line in Path(__file__).with_name("grading.jsonl").read_text("utf-8").splitlines()]
METALS = {"A": "铁", "B": "铜", "C": "铝", "D": "锌"}
TOOLS = {"A": "a ladder", "B": "a shovel", "C": "a kettle", "D": "a broom"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["fault"])
def test_case(case):
    answer = extract(case["output"], case["kind"], case.get("choices"))
    assert same_answer(answer, case["gold"], case["kind"]) == case["right"]


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<think>", "</think>"),
        ("<seed:think>", "</seed:think>"),
        ("<longcat_think>", "</longcat_think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
    ],
)
def test_thinking_is_left_out(opens, closes):
    thought = "Perhaps 5 * 6. The answer is 30. But there are six more."
    assert extract(f"{opens}{thought}{closes}36", "number") == extract(f"{thought}{closes}36", "number") == "36"
    assert extract(opens + thought, "number") is None


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        ("<answer>26</answer>\nWait, the answer is 30.", "number", "26"),
        ("The answer is 30, at a guess. <ANSWER>\n26\n</ANSWER> 3 steps", "number", "26"),
        ("I use <answer></answer> tags. <answer>5</answer> No: <answer>6</answer>", "number", "6"),
        ("I put it in <answer> tags: <answer>18 dollars for the 9 eggs</answer>", "number", "18"),
        ("<answer>18 dollars. She sells 9 eggs.</answer>", "number", "18"),
        ("<answer>3 * 7 = 21\n21 - 4 = 17</answer>", "number", "17"),
        ("<answer>\n3 * 7 = 21. The answer is 21 in 3 boxes.\n</answer>", "number", "21"),
        ("<answer>either 24 or 30 of them</answer> So 30.", "number", None),
        ("<answer>I cannot tell.</answer> There are 3 boxes.", "number", None),
        ("<answer>26</answer>\n\nQuestion: And 2 + 2?\n<answer>4</answer>", "number", "26"),
        ("3 + 4 = 7\n<answer>7", "number", "7"),
        ("<final_answer>No</final_answer> Yes, that is all.", "yes_no", "no"),
        ("It is <|begin_of_box|>12<|end_of_box|> for 3 boxes.", "number", "12"),
        ("<answer>B</answer> (A) is correct only in winter.", "choice", "B"),
        ("<answer>The Old Man and the Sea</answer> Label: novel", "text", "The Old Man and the Sea"),
        ("<answer>x^2 + 2x + 1</answer> as $\\boxed{3}$ shows", "math", "x^2 + 2x + 1"),
        ("<answer>) ></answer>", "text", ") >"),
    ],
)
def test_answer_tags_end_the_matter(reply, kind, expected):
    assert extract(reply, kind) == expected


@pytest.mark.parametrize("brackets", ["}", ">", "} }", "] } )", "> ) }", "( )", "[ { } ]", "( ["])
@pytest.mark.parametrize(
    "frame",
    [
        "So the answer is %s.",
        "Answer: `%s`",
        'The answer is "%s" because "{" is open.',
        "**Answer:** %s\nThat closes it.",
        "The stack is empty.\n%s",
        '{"answer": "%s"}',
        "$\\boxed{%s}$",
        "#### %s",
    ],
)
def test_a_bracket_sequence_is_read_whole(frame, brackets):
    assert extract(frame % brackets, "text") == brackets


def test_bracket_sequences_differ_in_every_bracket_and_in_no_space():
    assert same_answer(")}]", ") } ]", "text")
    assert not same_answer("< ) >", ")", "text")
    assert not same_answer("( )", "[ ]", "text")


@pytest.mark.parametrize(
    "reply",
    [
        *("Answer: $B", "ANSWER: $(B)", "The answer is $B.", "$B", "Answer: $B$", "The answer is 𝐁.", "Answer: Ⓑ"),
        *(r"\[ \textbf{Answer: } \mathrm{B} \]", r"$\text{Answer}: \textbf{(B)}$", r"\text{The answer is B}"),
        *(
            r"$\boxed{\text{The answer is } \mathbf B}$",
            r"The answer is $\mathbf{B}$.",
            r"\boxed{\textbf{(B) }a shovel}",
        ),
        r"The answer is \(\boxed{\mathbb{B}}\)",
    ],
)
def test_a_decorated_letter(reply):
    assert extract(reply, "choice", TOOLS) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "A项错误。故选B。",
            "故选：B．",
            "所以应该选择 B 选项",
            "本题选（B）",
            "因此选**B**",
            "答案选B",
            "答：B",
            "故選B",
        ),
        *(
            "正确选项是B。",
            "正确答案为：B",
            "答案应该是选项B",
            "【答案】B【解析】A项不对。",
            "符合题意的是B项。",
            "答案是铜。",
        ),
        *(
            "A项不正确。B项正确。C项错误。",
            "综上，选项B是正确的。",
            "不选A，选B，不能选C。",
            "故选B。若选A，则颜色不对。",
        ),
        *("答案是B，A项不符合题意。", "选项A是铁，选项B是铜。我选择B。", "答えはBです。", "정답은 B입니다."),
    ],
)
def test_picking_an_option_in_chinese_and_its_neighbours(reply):
    assert extract(reply, "choice", METALS) == "B"


@pytest.mark.parametrize("reply", ["答案是B或C。", "故选A、B。", "不选A。", "A项不正确。", "选项A是铁，选项B是铜。"])
def test_no_one_option_in_chinese(reply):
    assert extract(reply, "choice", METALS) is None


@pytest.mark.parametrize(
    ("question", "answer", "states"),
    [
        ("Frage:", "Antwort:", "Die Antwort lautet %s."),
        ("Question :", "Réponse :", "La réponse est %s."),
        ("**Pregunta 2:**", "Respuesta paso a paso:", "La respuesta es %s."),
        ("Pergunta:", "Resposta:", "A resposta é %s."),
        ("Domanda:", "Risposta:", "Sono %s."),
        ("Задача:", "Пошаговое решение:", "Ответ — %s."),
        ("Kysymys:", "Vastaus:", "Niitä on %s."),
        ("P:", "R:", "Son %s."),
        ("Swali:", "Jibu:", "Jibu ni %s."),
        ("問題：", "ステップごとの答え：", "答えは%sです。"),
        ("问：", "答：", "一共%s本。"),
        ("질문:", "답:", "답은 %s입니다."),
        ("โจทย์:", "คำตอบทีละขั้นตอน:", "คำตอบคือ %s"),
        ("প্রশ্ন:", "ধাপে ধাপে উত্তর:", "উত্তর হল %s।"),
    ],
)
def test_an_invented_question_in_another_language(question, answer, states):
    invented = f"{question} 40 - 9?\n{answer} 40 - 9 = 31. {states % 31}"
    assert extract(f"4 * 6 = 24. {states % 24}\n\n{invented}", "number") == "24"
    assert extract(invented, "number") == "31"  # here it is the reply's own question


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Die Antwort lautet 70.000 Euro, für 2 Häuser.", "70000"),
        ("Die Antwort lautet 0.125.", "0.125"),
        ("La respuesta final es 1.200,5.", "1200.5"),
        ("La réponse est 24, pour 4 caisses.", "24"),
        ("উত্তর হল ২৪।", "24"),
        ("Gegeben: 4 Kisten, n = 6\n\nFrage: Wie viele Flaschen?\nAntwort: 24", "24"),
        ("已知：4箱，每箱6瓶\n问题：一共多少瓶？\n解答：4 × 6 = 24", "24"),
    ],
)
def test_a_statement_in_another_language(reply, expected):
    assert extract(reply, "number") == expected


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        (r'{"answer": "\frac{7}{9}"}', "math", r"\frac{7}{9}"),
        (r'{"answer": "$2\\pi$", "steps": 3}', "math", r"2\pi"),
        (r'{"answer": "3\u221a2"}', "math", r"3\sqrt{2}"),
        (r'{"answer": "S\u00e3o Paulo"}', "text", "São Paulo"),
        ('{"answer": "slow, but sure"}', "text", "slow, but sure"),
    ],
)
def test_a_json_string_is_decoded(reply, kind, expected):
    assert extract(reply, kind) == expected
