"""However a sheet was saved, it gives the questions of the clean file or a message that says why not."""

import csv
import datetime
import gzip
import io
import json
import re
import struct
import unicodedata
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stepdial import BadInput
from stepdial.tasks import SheetOptions, load_task
from stepdial.tasks.sheets import table

HEADER = ("question", "answer")
ROWS = [
    ("Zoë has 3 crêpes, and buys 4; how many now?", "7"),
    ('A "big" crate costs 600 €.\nWhat do two cost?', "1200"),
    ("What is half of 5?", "2.5"),
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = [json.dumps(record) for record in RECORDS]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(hidden=(), **worksheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in worksheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def pairs(task):
    return [(question.text, question.answer) for question in task.questions]


CLEAN = delimited([HEADER, *ROWS])
BY_COLUMN = {name: [record[name] for record in RECORDS] for name in HEADER}
TYPED = [(question, float(answer)) for question, answer in ROWS]
SAVED = {
    "clean": CLEAN,
    "semicolons": delimited([HEADER, *((q, a.replace(".", ",")) for q, a in ROWS)], delimiter=";"),
    "tabs": delimited([HEADER, *ROWS], delimiter="\t"),
    "pipes": delimited([HEADER, *ROWS], delimiter="|"),
    "separator line": "sep=;\r\n" + delimited([HEADER, *ROWS], delimiter=";"),
    "old Mac line ends": CLEAN.replace("\r\n", "\n").replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title and gaps": delimited([["Answers"], ["Year 5", "March"], [], HEADER, ["", ""], *ROWS, []]),
    "margins": delimited([["", *row, ""] for row in [HEADER, *ROWS]]),
    "stray spaces": delimited([[f" {cell}\xa0" for cell in row] for row in [HEADER, *ROWS]]),
    "spaces around quotes": delimited([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "other names": delimited([("ID", "Correct_Answer (EUR)", "PROBLEM"), *((0, a, q) for q, a in ROWS)]),
    "q and a": delimited([("Q", "A"), *ROWS]),
    "json": json.dumps(RECORDS, indent=1),
    "wrapped": json.dumps({"version": 2, "tags": [{"name": "x"}], "result": {"questions": RECORDS}}),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "keys in any case": json.dumps([{key.upper(): value for key, value in RECORDS[0].items()}, *RECORDS[1:]]),
    "by id": json.dumps({f"q{number}": record for number, record in enumerate(RECORDS)}),
    "by column": json.dumps(BY_COLUMN),
    "pandas default": json.dumps({name: dict(enumerate(values)) for name, values in BY_COLUMN.items()}),
    "pandas split": json.dumps({"columns": HEADER, "index": [0, 1, 2], "data": TYPED}),
    "lists": json.dumps([HEADER, *ROWS]),
    "chat": json.dumps([{"input": [{"role": "user", "content": q}], "ideal": [a]} for q, a in ROWS]),
    "jsonl": "\n\n".join(LINES),
    "jsonl with old Mac line ends": "\r".join(LINES),
    "jsonl on one line": "".join(LINES),
    "xlsx": workbook(Notes=[["Read me"]], Data=[["Title"], [], HEADER, *TYPED]),
    "xlsx with a hidden copy": workbook(hidden=["Old"], Data=[HEADER, *ROWS], Old=[HEADER, ROWS[0]]),
    "parquet": parquet(BY_COLUMN | {"answer": [7, 1200, 2.5]}),
}


@pytest.mark.parametrize("how", SAVED)
def test_gives_the_questions_of_the_clean_file(load, how):
    task = load(SAVED[how])
    assert (task.name, task.kind, pairs(task)) == ("sheet", "number", ROWS)
    assert not [note for note in task.notes if note.startswith("Skipped")]


def test_a_guessed_encoding_is_reported_and_can_be_overridden(load):
    assert "cp1252" in load(SAVED["cp1252"]).notes[0]
    task = load("question,answer\nKolik je čtyři a pět?,9".encode("cp1250"), encoding="cp1250")
    assert (pairs(task), task.notes) == ([("Kolik je čtyři a pět?", "9")], ())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("5 × 3 ÷ 2 at 20°", "cp1252"), ("Сколько яблок осталось у Маши после обеда?", "cp1251")],
)
def test_arithmetic_signs_are_told_from_other_scripts(load, text, encoding):
    assert pairs(load(f"question,answer\n{text},1".encode(encoding))) == [(text, "1")]


def test_a_file_in_two_encodings_is_refused_and_its_damaged_line_is_named(refusal):
    content = "question,answer\néééééééé?,1\n".encode() + b"\xe9?,2"
    for message in (refusal(content), refusal(content, encoding="utf-8")):
        assert "Line 3 is not utf-8" in message and "sheet.csv" in message


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_the_file_is_read(load, encoding):
    rows = [(f"Question {number}: {'how many jars are left? ' * 100}", "1") for number in range(200)]
    assert pairs(load(delimited([HEADER, *rows, ROWS[0]]).encode(encoding)))[-1] == ROWS[0]


def test_a_cell_shown_as_a_percentage_is_pointed_out(load):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER)
    book.active.append(("What share?", 0.25))
    book.active["B2"].number_format = "0%"
    book.save(content)
    assert '"0.25" in row 2' in load(content.getvalue()).notes[0]
    assert load(SAVED["xlsx"]).notes == ()


def test_tsv_without_quoting_keeps_its_quotes(load):
    assert pairs(load('question\tanswer\n"Two" and two?\t4\nA 5" nail and a 3" one?\t8')) == [
        ('"Two" and two?', "4"),
        ('A 5" nail and a 3" one?', "8"),
    ]


def test_binary_noise_in_stored_numbers_is_dropped(load):
    single = parquet({"question": ["x?"], "answer": pa.array([0.1], pa.float32())})
    assert pairs(load(single)) == [("x?", "0.1")]
    assert pairs(load(parquet({"question": ["x?"], "answer": [0.1 + 0.2]}))) == [("x?", "0.3")]


def test_every_row_left_out_is_named(load):
    rows = ["one?,1", ",2", "three?,", "four?,#DIV/0!", "Question,Answer", " ONE ?,1.0", "six?,6", "six?,7", "Total,17"]
    task = load("\n".join(["question,answer", *rows]))
    assert pairs(task) == [("one?", "1")]
    assert task.notes == (
        "Skipped 1 row with no question: row 3.",
        "Skipped 1 row with no answer: row 4.",
        "Skipped 1 row with a spreadsheet error such as #N/A: row 5.",
        "Skipped 1 row repeating the header: row 6.",
        "Skipped 1 row holding a total: row 10.",
        "Skipped 1 row repeating an earlier question: row 7.",
        "Skipped 2 rows giving one question different answers: rows 8, 9.",
    )


def test_a_json_item_that_is_no_object_is_named(load):
    assert load(json.dumps([RECORDS[0], None, RECORDS[1]])).notes == (
        "Skipped 1 row with no question or answer: row 2.",
    )


def test_context_and_rationale_columns(load):
    (question,) = load("passage,question,solution,answer\nAl has 2.,Doubled?,2 * 2 = <<2*2=4>>4.,4").questions
    assert (question.text, question.rationale) == ("Al has 2.\nDoubled?", "2 * 2 = 4.")
    assert load("question,reasoning,answer\nx?,Since.,4", rationale_column="none").questions[0].rationale is None


def test_working_and_answer_in_one_cell(load):
    (question,) = load(json.dumps({"question": "Twice 2?", "answer": "2 * 2 = 4.\n#### 4"})).questions
    assert (question.rationale, question.answer) == ("2 * 2 = 4.", "4")


@pytest.mark.parametrize(
    ("content", "named", "options"),
    [
        ("question,answer,gold\nx?,1,2", "--answer-column", {"answer_column": "Gold"}),
        ("question,answer,answer\nx?,1,2", "(column 3)", {"answer_column": "3"}),
        ("question,answer,answer\nx?,1,2", "(column 3)", {"question_column": "1", "answer_column": "3"}),
        ("Frage;Antwort\nx?;2", '"Frage", "Antwort"', {"question_column": "Frage", "answer_column": "Antwort"}),
        ("x?,2", "no header", {"question_column": "1", "answer_column": "2"}),
        (workbook(Old=[HEADER, ("x?", 1)], New=[HEADER, ("x?", 2)]), "--worksheet", {"worksheet": "new"}),
        (
            '{"train": [{"q": "x?", "a": 1}], "test": [{"q": "x?", "a": 2}]}',
            '"train", "test"',
            {"worksheet": "test"},
        ),
    ],
    ids=["two answers", "twins", "twins by number", "unknown names", "no header", "worksheets", "json lists"],
)
def test_an_ambiguity_stops_until_its_flag_settles_it(load, refusal, content, named, options):
    assert named in refusal(content)
    assert pairs(load(content, **options)) == [("x?", "2")]


def test_identical_or_empty_rival_columns_are_no_ambiguity(load):
    assert pairs(load("question,prompt,label,answer\nx?,x?,,2")) == [("x?", "2")]


BROKEN = {
    "file is empty": " \n",
    "header but no rows": "question,answer\n",
    "No row can be used": "question,answer\nx?,\n",
    "Row 3 has 3 cells": "question,answer\nx?,1\nIf so, why?,2",
    "starts on line 3": 'question,answer\nx?,1\n"open,2\ny?,3',
    "Line 2, column": '{"question": "x?", "answer": 1}\n{"question": "y?", answer: 2}',
    "nested too deeply": "[" * 100_000,
    "holds no table": "[]",
    "row 1 holds several values": '[{"question": "x?", "answer": [1, 2]}]',
    "row 1 is nested data": '[{"question": {"stem": "x?"}, "answer": 1}]',
    "opened as a workbook": SAVED["xlsx"][:300],
    "opened as Parquet": SAVED["parquet"][:300],
    "gzip archive": gzip.compress(CLEAN.encode()),
    "row 4 is stored as a date": workbook(Data=[HEADER, *TYPED[:2], ("Half?", datetime.date(2024, 1, 2))]),
    "limit is 100,000": f"question,answer\n{'x' * 200_000},1",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(refusal, cause):
    message = refusal(BROKEN[cause])
    assert cause in message and "sheet.csv" in message


@pytest.mark.parametrize("how", ["clean", "json", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize(("limit", "value", "cause"), [("MAX_ROWS", 2, "more than 2 rows"), ("MAX_BYTES", 50, "MB")])
def test_limits_hold_in_every_format(refusal, monkeypatch, how, limit, value, cause):
    monkeypatch.setattr(table, limit, value)
    assert cause in refusal(SAVED[how])


def test_compressed_files_are_measured_unpacked(refusal, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 30_000)
    assert "unpacks to" in refusal(workbook(Data=[HEADER, ("x" * 30_000, 1)]))
    assert "unpacks to" in refusal(parquet({"question": ["x" * 1000] * 100, "answer": [1] * 100}))


def test_a_stray_far_cell_does_not_take_all_memory(refusal):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD100000"] = "question", "stray"
    book.save(content)
    assert "XFD100000" in refusal(content.getvalue())


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def xlsx_with(cell, value="stray"):
    """It declares no size, like the files of streaming writers."""
    book = openpyxl.load_workbook(io.BytesIO(workbook(Data=[[], *(("", *row) for row in [HEADER, *ROWS])])))
    book.active[cell], book.active[cell].number_format = value, "0.0"
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as archive:
        return zipped({name: re.sub(rb"<dimension [^>]*>", b"", archive.read(name)) for name in archive.namelist()})


def ods_with(last_cell):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    gap = '<table:table-cell table:number-columns-repeated="46"/>'
    rows = [f"<table:table-row>{cell(first)}{cell(second)}</table:table-row>" for first, second in (HEADER, ROWS[0])]
    rows.append(f'<table:table-row table:number-rows-repeated="1048573">{gap}</table:table-row>')
    rows.append(f"<table:table-row>{gap}{cell(last_cell) if last_cell else ''}</table:table-row>")
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    body = f'<office:spreadsheet><table:table table:name="Data">{"".join(rows)}</table:table></office:spreadsheet>'
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": body})


# The binary formats are refused on the record of their size, before anything else in them is read.
STRAY = {
    "xlsx": (xlsx_with("AU1048576"), "AU1048576"),
    "ods": (ods_with("stray"), "AU1048576"),
    "xlsb": (
        zipped({"xl/worksheets/sheet1.bin": b"\x94\x01\x10" + struct.pack("<4I", 0, 1048575, 0, 46)}),
        "AU1048576",
    ),
    "xls": (b"\xd0\xcf\x11\xe0" + struct.pack("<2H2I3H", 0x200, 14, 0, 65536, 0, 256, 0), "IV65536"),
}


@pytest.mark.parametrize("how", STRAY)
def test_a_stray_cell_past_the_limit_is_named_in_every_workbook_format(refusal, how):
    content, cell = STRAY[how]
    assert f"reaches cell {cell}," in refusal(content) and "10,000,000" in refusal(content)


def test_a_stray_cell_within_the_limit_or_a_far_format_does_no_harm(load):
    task = load(xlsx_with("F100000"), question_column="2", answer_column="3")
    assert (pairs(task), task.notes) == (ROWS, ("Skipped 1 row with no question or answer: row 100000.",))
    assert pairs(load(xlsx_with("XFD1048576", None))) == ROWS
    assert pairs(load(ods_with(None))) == ROWS[:1]


def test_a_source_that_is_no_sheet(tmp_path):
    for source, options, cause in [
        ("gsm8", None, "Did you mean gsm8k"),
        ("x" * 5000, None, "no file or dataset"),
        (tmp_path, None, "Cannot read"),
        ("coin", SheetOptions(kind="text"), "Leave out --kind"),
    ]:
        with pytest.raises(BadInput, match=cause):
            load_task(source, options)
    with pytest.raises(BadInput, match="--kind is one of"):
        SheetOptions(kind="numeric")


reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
cells = st.text("ab ,;|\t\n\"'é{[", max_size=12).map(lambda inner: f"<{inner}>")


@reusing_fixtures
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(load, rows, separator):
    rows = [(f"{number} {question}", answer) for number, (question, answer) in enumerate(rows)]
    assert pairs(load(delimited([HEADER, *rows], delimiter=separator))) == rows


@reusing_fixtures
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 10_000), st.integers(0, 20), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(load, how, position, cut, noise):
    content = SAVED[how] if isinstance(SAVED[how], bytes) else SAVED[how].encode()
    position %= len(content)
    with suppress(BadInput):
        assert load(content[:position] + noise + content[position + cut :]).questions
