import csv
import json

import pytest

from programs.logs.file import read_log
from programs.logs.opening import open_log
from stepdial.errors import BadInput
from tests.programs.logs.parcels import completion, messages, parcel, recorded, reply, request

CALLS = range(20)


def generation(n, **more):
    return {
        "type": "GENERATION",
        "model": "gpt-4o-mini",
        "modelParameters": {"temperature": 0, "max_tokens": 200, "top_p": 1, "presence_penalty": 0, "seed": None},
        "input": messages(n),
        "output": {"role": "assistant", "content": reply(parcel(n))},
        "usage": {"input": 150, "output": 25},
    } | more


def from_a_database(n):
    fields = {"input": messages(n), "usage_details": {"input": 150, "output": 25}}
    fields["model_parameters"] = {"temperature": "0", "max_tokens": "200", "max_completion_tokens": "inf"}
    texts = {name: json.dumps(value) for name, value in fields.items()}
    return {"type": "GENERATION", "provided_model_name": "gpt-4o-mini", "output": reply(parcel(n))} | texts


def batch_request(n):
    return {"custom_id": f"r{n}", "method": "POST", "url": "/v1/chat/completions", "body": request(n)}


def batch_reply(n):
    return {"custom_id": f"r{n}", "response": {"status_code": 200, "body": completion(reply(parcel(n)))}, "error": None}


SHAPES = {
    "recorded": [recorded(n) for n in CALLS],
    "pairs": [{"Request": request(n), "Response": completion(reply(parcel(n)))} for n in CALLS],
    "pairs as text": [
        {"request_body": json.dumps(request(n)), "response_body": json.dumps(completion(reply(parcel(n))))}
        for n in CALLS
    ],
    "http pairs": [{"request": batch_request(n), "response": batch_reply(n)["response"]} for n in CALLS],
    "a body with its response": [request(n) | {"response": completion(reply(parcel(n)))} for n in CALLS],
    "batch": [*map(batch_request, CALLS), *map(batch_reply, reversed(CALLS))],
    "batch, joined": [batch_request(n) | batch_reply(n) for n in CALLS],
    "generations": [{"type": "SPAN", "input": "x"}, *map(generation, CALLS)],
    "a page of generations": [{"data": [generation(n, input={"messages": messages(n)}) for n in CALLS], "meta": {}}],
    "a list of generations": [list(map(from_a_database, CALLS))],
}


def what_is_read(path):
    log = open_log(read_log(path))
    replies = [log.replies[question.id] for question in log.task.questions]
    return log.file.body, [q.text for q in log.task.questions], [(r.text, r.reply_tokens) for r in replies]


def expected():
    body = request(0) | {"messages": [*messages(0)[:-1], {"role": "user", "content": "Parcel: {{ parcel }}"}]}
    return body, list(map(parcel, CALLS)), [(reply(parcel(n)), 25) for n in CALLS]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_log_reads_alike(saved, shape):
    assert what_is_read(saved(SHAPES[shape])) == expected()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_as_people_save_it(tmp_path, encoding):
    text = "# Exported calls\r\n" + "\r\n\r\n".join(json.dumps(recorded(n), indent=2) for n in CALLS)
    (tmp_path / "calls.log").write_text(text, encoding=encoding, newline="")
    assert what_is_read(tmp_path / "calls.log") == expected()


def test_what_langchain_adds_to_a_generation_is_not_sent(saved):
    tool = {"type": "function", "function": {"name": "weigh"}}

    def logged(n):
        turns = [*(turn | {"additional_kwargs": {"x": 1}} for turn in messages(n)), {"role": "tool", "content": tool}]
        return generation(n, input=turns, modelParameters={"temperature": 0, "max_tokens": 200, "request_timeout": 9})

    assert what_is_read(saved(map(logged, CALLS)))[0] == expected()[0] | {"tools": [tool]}


def test_generations_in_a_csv_file(tmp_path):
    with (tmp_path / "calls.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, from_a_database(0))
        writer.writeheader()
        writer.writerows(map(from_a_database, CALLS))
    assert what_is_read(tmp_path / "calls.csv") == expected()


def test_calls_that_cannot_be_a_reference_are_counted_and_left_out(saved):
    odd = [
        recorded(30) | {"status": 429, "response": {"error": {"message": "Slow down."}}},
        recorded(31) | {"response": completion("I multi", "length")},
        recorded(32, request(32) | {"conversation": "c1"}),
        recorded(33, request(33) | {"metadata": {"headers": {"Authorization": "Bearer abc"}}}),
        recorded(35, request(35) | {"tools": [{"type": "mcp", "require_approval": "never"}]}),
        recorded(34, {"model": "gpt-4o-mini", "messages": ["Hello"]}),
        recorded(0),
    ]
    path = saved([*SHAPES["recorded"], *odd])
    path.write_text(json.dumps(recorded(40))[:300] + "\n" + path.read_text())
    assert what_is_read(path) == expected()
    assert open_log(read_log(path)).task.notes[0].count("(1)") == 8


def test_requests_alone_are_swept_and_replies_alone_are_refused(saved):
    log = open_log(read_log(saved(map(batch_request, CALLS))))
    assert (log.file.body, log.replies) == (expected()[0], {})
    with pytest.raises(BadInput, match=r"cat input\.jsonl output\.jsonl"):
        read_log(saved(map(batch_reply, CALLS)))


def test_a_short_log_says_how_many_calls_are_needed(saved):
    with pytest.raises(BadInput, match="3 calls to sweep, and a sweep needs at least 15"):
        open_log(read_log(saved(map(recorded, range(3)))))


@pytest.mark.parametrize(
    "row",
    [
        {"request": "Reset my password", "label": "account"},
        {"model": "gpt-4o", "messages": [{"role": "user", "content": "2 + 2?"}], "answer": "4"},
        {"model": "gpt-4o", "messages": [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]},
        {"model": "Civic", "input": "Which make?", "output": "Honda"},
        {"type": "generation", "input": "Name a colour.", "output": "red"},
        {"request": {"prompt": "2 + 2?"}, "answer": "4"},
    ],
)
def test_a_sheet_is_no_log(saved, row):
    assert read_log(saved([row] * 3)) is None
