import json

import pytest

from tests.programs.prompt_file.conftest import stepdial  # noqa: F401


@pytest.fixture
def saved(tmp_path):
    def save(records, name="calls.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        return tmp_path / name

    return save
