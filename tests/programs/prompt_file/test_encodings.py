"""Sheets, demo files and prompt files that are not UTF-8."""

import json

import dspy
import pytest

import programs
from programs.prompt_file.file import PromptFile
from stepdial import BadInput
from stepdial.tasks import load_task
from stepdial.tasks.demo_files import load_demos
from stepdial.tasks.sheets.contents import decode
from tests.planted import served

CZECH = "Kolik jablek zůstane, když Jiří sní tři a čtyři dá své sestře?"
POLISH = "Ile jabłek zostało, jeśli Małgosia zjadła pięć, a resztę sprzedała sąsiadce?"
RUSSIAN = "Сколько яблок осталось у Маши после обеда?"
FRENCH = "Combien de pommes reste-t-il à Hélène après le déjeuner de l’école ?"
ENGLISH = "".join(f"A shop has {number} red pens. How many are left?,1\n" for number in range(500))


@pytest.mark.parametrize("before", ["", ENGLISH], ids=["alone", "after English"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, encoding) for text in (CZECH, POLISH) for encoding in ("cp1250", "iso8859-2")),
        *((RUSSIAN, encoding) for encoding in ("koi8-r", "cp1251", "cp866", "utf-16", "utf-16-be")),
        *((FRENCH, encoding) for encoding in ("cp1252", "mac-roman")),
        ("Ayşe beş elmanın üçünü kardeşine verdiğinde kaç elması kalır?", "cp1254"),
        ("花子はりんごを五つ持っています。残りはいくつですか。", "shift-jis"),
        ("小明有五个苹果，他吃了两个，还剩下多少个？", "gbk"),
        *((f"The pens cost {bit} in all. How many are there?", "cp1252") for bit in ("£5", "€5", "½", "5 × 3", "20°")),
        ("20°C × 3", "cp1252"),
        ("José said “it’s the café’s” – how many are there?", "cp1252"),
    ],
)
def test_a_sheet_and_a_demo_file_are_read_rightly(tmp_path, before, text, encoding):
    (sheet := tmp_path / "sheet.csv").write_bytes(f'question,answer\n{before}"{text}",2\n'.encode(encoding))
    assert load_task(sheet).questions[-1].text == text
    demo = {"question": text, "steps": ["Count."], "answer": "2"}
    (demos := tmp_path / "demos.json").write_bytes(json.dumps([demo], ensure_ascii=False, indent=1).encode(encoding))
    assert load_demos(demos)[0].question == text


def test_too_little_to_tell_is_refused_until_it_is_named():
    content = "Zażółć gęślą jaźń {{ q }}".encode("cp1250")
    with pytest.raises(BadInput, match=r"too little text.*--encoding"):
        decode(content)
    assert decode(content, "cp1250")[0] == "Zażółć gęślą jaźń {{ q }}"


@pytest.mark.parametrize("named", ["cp1250", "utf-16"])
@pytest.mark.parametrize(("text", "saved_as"), [(CZECH, "utf-8"), (CZECH, "utf-16"), ("Plain.", "utf-8")])
def test_the_encoding_of_one_file_does_not_garble_another_that_is_unicode(tmp_path, named, text, saved_as):
    (path := tmp_path / "p.txt").write_bytes(f"{text} {{{{ q }}}}".encode(saved_as))
    file = PromptFile.read(path, named)
    assert (file.text, file.content) == (f"{text} {{{{ q }}}}", path.read_bytes())


def test_a_named_encoding_is_sent_shipped_and_read_back(stepdial, sorter, tickets, example, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.report.write_report", lambda run: None)
    body = json.loads(example.read_text())
    # No detector could tell this from cp1252's "£".
    system = body["messages"][0]["content"] = body["messages"][0]["content"] + " Ł"
    (path := tmp_path / "p.json").write_bytes(json.dumps(body, ensure_ascii=False).encode("cp1250"))
    assert "read as cp1252" in stepdial("check", tickets, "--prompt", path)
    flags = ("--search", 4, "--holdout", 12, "--no-references", "--steps", "0", "--styles", "answer")
    flags += ("--goal", "cheapest", "--tolerance", 40, "--encoding", "cp1250", *served(sorter, out := tmp_path / "run"))
    stepdial("sweep", tickets, "--prompt", path, *flags)
    shipped = (out / "prompt/p.json").read_bytes()
    assert shipped != path.read_bytes()
    assert json.loads(shipped.decode("cp1250"))["messages"][0]["content"] == system
    stepdial("test", out / "prompt", tickets, "--tolerance", 40)
    with dspy.context(lm=dspy.LM("hosted_vllm/m", api_base=sorter.url, cache=False)):
        programs.load(out)(plan="free", ticket="It is broken.")
    assert {request["messages"][0]["content"] for request in sorter.requests} == {system}


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("Dvořák and Jiří", "cp1250"), ("Győr", "cp1250"), ("Doğan", "cp1254"), ("Иван", "koi8-r")],
)
def test_foreign_names_in_english_are_never_taken_for_western_letters(names, encoding):
    text = "".join(f"{names} has {number} red pens and buys three more. How many are there?\n" for number in range(40))
    try:
        assert decode(text.encode(encoding))[0] == text
    except BadInput as refusal:
        assert "--encoding" in str(refusal)
