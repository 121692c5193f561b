import csv
import json
from pathlib import Path

import pytest

from tests.planted import run_here
from tests.scripted import Scripted

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def example():
    return EXAMPLES / "ticket_prompt.json"


@pytest.fixture
def tickets():
    return EXAMPLES / "tickets.csv"


@pytest.fixture
def rows(tickets):
    with tickets.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sorter(rows):
    """A server that sorts every ticket rightly, and reasons as its last demo does."""

    def respond(body):
        *earlier, asked = (message["content"] for message in body["messages"])
        found = [row for row in rows if asked.endswith(f"Ticket: {row['ticket']}")]
        reasoning = json.loads(earlier[-1])["reasoning"] if len(earlier) > 1 else "The rule fits. It is clear. " * 4
        return json.dumps({"reasoning": reasoning, "queue": found[0]["label"] if found else "helpdesk"})

    with Scripted(respond) as server:
        yield server


@pytest.fixture
def stepdial(capsys, quick_study):
    def run(*arguments, status=0):
        ended, (out, err) = run_here(*arguments), capsys.readouterr()
        assert (ended or 0) == status, out + err
        return out + err

    return run
