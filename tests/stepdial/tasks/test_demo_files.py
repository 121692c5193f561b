import json

import pytest

from stepdial import BadInput, Demo, Step
from stepdial.tasks import load_demos

OURS = {"question": "Twice 4?", "steps": [{"text": "Read it again.", "origin": "ReadAgain"}, "4 * 2 = 8."], "answer": 8}


@pytest.fixture
def demos_in(tmp_path):
    def demos_in(document):
        path = tmp_path / "demos"
        path.write_text(document if isinstance(document, str) else json.dumps(document), encoding="utf-8-sig")
        return load_demos(path)

    return demos_in


def test_our_format_keeps_origins(demos_in):
    expected = (Demo("Twice 4?", (Step("Read it again.", "ReadAgain"), Step("4 * 2 = 8.")), "8"),)
    assert demos_in({"demos": [OURS]}) == demos_in({"format": 1, "demos": [OURS]}) == expected


def test_auto_cot_format_loses_its_prompt_scaffolding(demos_in):
    entry = {
        "question": "Q: Twice 4?\nA:",
        "rationale": "Let's think step by step. Twice means double. So 4 * 2 = 9. The answer is 9.",
        "pred_ans": "9",
        "gold_ans": "8",
    }
    assert demos_in({"demo": [entry]}) == (Demo("Twice 4?", (Step("Twice means double."), Step("So 4 * 2 = 9.")), "9"),)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"format": 2, "demos": [OURS]}, "format 2.*Upgrade"),
        ({"demos": []}, "no demos"),
        ({"demos": [OURS, "text"]}, "Demo 2 is not an object"),
        ({"demos": [OURS | {"answer": None}]}, "Demo 1 has no answer"),
        ({"demos": [OURS | {"steps": []}]}, "Demo 1 has no steps"),
        ({"demos": [OURS | {"steps": [{"origin": "base"}]}]}, "step with no text"),
        ("question,answer", "not valid JSON"),
    ],
)
def test_a_bad_file_is_refused(demos_in, document, cause):
    with pytest.raises(BadInput, match=cause):
        demos_in(document)
