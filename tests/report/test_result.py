import json
from pathlib import Path

import pytest

from sweeps import Run
from sweeps.runs.result import Result

PUBLISHED = sorted((Path(__file__).parents[2] / "docs/results").glob("sweep-*.json"))


def test_the_typed_result_dumps_as_the_file_that_it_was_read_from(swept):
    run = Run(swept)
    assert run.result.as_data() == run.data
    assert run.result.prompt(run.result.baseline).steps == 0


@pytest.mark.parametrize("file", PUBLISHED, ids=lambda file: file.stem)
def test_a_released_result_validates_and_a_later_field_is_ignored(file):
    data = json.loads(file.read_text(encoding="utf-8"))
    result = Result.model_validate({**data, "later": 1})
    assert result.test.gain == data["holdout"]["gain"]
    assert "later" not in result.as_data()
