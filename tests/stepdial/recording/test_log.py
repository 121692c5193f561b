import json
import stat
from contextlib import closing

import pytest

from stepdial.errors import BadInput
from stepdial.recording.log import LogWriter

CALL = {"time": "now", "status": 200, "request": {"prompt": "é\u2028\ud83d"}}
LINE = json.dumps(CALL) + "\n"


def test_a_new_log_is_its_owners_alone(tmp_path):
    with closing(LogWriter(tmp_path / "new/calls.jsonl")) as log:
        log.append(CALL)
        assert (log.path.read_text(), stat.S_IMODE(log.path.stat().st_mode)) == (LINE, 0o600)


@pytest.mark.parametrize("before", ["", LINE, LINE + LINE[:20], LINE[:4], LINE[:20] + "\n" + LINE, LINE.strip()])
def test_a_log_is_added_to_on_a_line_of_its_own(tmp_path, before):
    (path := tmp_path / "calls.jsonl").write_text(before)
    with closing(LogWriter(path)) as log:
        log.append(CALL)
    assert path.read_text().splitlines() == [*before.splitlines(), LINE.strip()]


@pytest.mark.parametrize("content", [b"import os\n", b'{\n "request": 1\n}', b'{"time": "now"}\n', b"\xff\x00", b"[]"])
def test_a_file_that_is_no_log_is_refused_untouched(tmp_path, content):
    (path := tmp_path / "mine").write_bytes(content)
    with pytest.raises(BadInput, match="is not a log"):
        LogWriter(path)
    assert path.read_bytes() == content
