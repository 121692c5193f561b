import json
import shlex
from pathlib import Path

import pytest

from sweeps.cli import flags
from tests.planted import peak_at, planted, result_of, served, write_sheet
from tests.scripted import Scripted

SMALL = 'steps = "0,3"\nexhaustive = true\nsearch = 8\nholdout = 8\nwriter = "template"\n'


class Parsed(Exception):
    pass


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Writes a config file in a folder that is not the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("project").mkdir()

    def write(text, encoding="utf-8"):
        Path("project/stepdial.toml").write_bytes(text.encode(encoding))
        return "project/stepdial.toml"

    return write


@pytest.fixture
def parsed(stepdial, monkeypatch):
    """The values that a sweep's flags end up with."""

    def stop(given):
        raise Parsed(given | {"config": None})

    def parse(*arguments):
        with pytest.raises(Parsed) as stopped:
            stepdial("sweep", "coin", *arguments)
        return stopped.value.args[0]

    monkeypatch.setattr(flags, "settings_for_several", stop)
    return parse


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ('steps = "-2..1"\nbase-url = "http://127.0.0.1:1/v1"', "--steps=-2..1 --base-url http://127.0.0.1:1/v1"),
        ('steps = [0, "2..4"]\nshots = 2\nthinking = ["none", 256]', "--steps=0,2..4 --shots 2 --thinking none,256"),
        ('max_cost = 2\n--seed = "3"\nSearch = 1_000', "--max-cost 2 --seed 3 --search 1000"),
        ('model = ["a", "b"]\nprice = [[1, 2], "3,4"]', "--model a --model b --price 1,2 --price 3,4"),
        ("price = [0.15, 0.6]\ncontext-column = [2, 3]", "--price 0.15,0.6 --context-column 2 --context-column 3"),
        ("no-labels = true\nno-references = true\nexhaustive = false", "--no-labels --no-references"),
        ("references = false\nlabels = false", "--no-labels --no-references"),
        ("styles = []\nhints = []\nshots = []", "--styles none --hints none --shots none"),
        ("[extra-body]\ntop_k = 20\nseed = 1", """--extra-body '{"top_k": 20, "seed": 1}'"""),
        ("""extra-body = '{"steps": 2}'""", """--extra-body '{"steps": 2}'"""),
        ('\ufeff# Ours\r\ninstruction = "Größe, bitte"\r\n', "--instruction 'Größe, bitte'"),
        ("", ""),
        ('prompt = "p.json"\nout = "/runs/a"\ndemos = "auto"', "--prompt project/p.json --out /runs/a --demos auto"),
        ('demos = "d.json"\nscorer = "s.py:f"', "--demos project/d.json --scorer project/s.py:f"),
        ('strategies = "ReadAgain, s.py:A,pkg.mod:B"', "--strategies ReadAgain,project/s.py:A,pkg.mod:B"),
        ('model = "hf/tiny"\nwriter = "hf/owner/name"', "--model hf/project/tiny --writer hf/owner/name"),
    ],
)
def test_a_file_means_what_its_flags_would(config, parsed, text, same):
    Path("project/tiny").mkdir()
    assert parsed("--config", config(text)) == parsed(*shlex.split(same))


def test_a_flag_wins_wherever_it_stands_and_even_at_its_default(config, parsed):
    file = config('seed = 3\nmodel = ["a", "b"]\ndry-run = true\nno-labels = true\nsearch = 9\nout = "there"')
    given = ("--model", "c", "--no-dry-run", "--labels", "--out", "here")
    assert parsed("--seed=0", "--config", file, *given) == parsed("--model", "c", "--search", 9, "--out", "here")


@pytest.mark.real_study
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max-costs = 2", ["`max-costs`", "Did you mean `max-cost`?"]),
        ('style = "notes"', ["`style`", "`styles`"]),
        ('api_key = "hunter2"', ["`api_key`", "environment"]),
        ('source = "pens.csv"', ["`source`", "command line"]),
        ('config = "other.toml"', ["`config`", "command line"]),
        ("[tool.stepdial]\nseed = 1", ["`tool`", "[heading]"]),
        ("max-cost = 2\nmax_cost = 20", ["`max_cost`", "second time"]),
        ("[extra-body]\ntop_k = 20\nmax-cost = 2", ["`max-cost`", "above [extra-body]"]),
        ('extra-body = {api_key = "hunter2"}', ["`extra-body`", "environment"]),
        ("max-cost = true", ["`max-cost`", "number"]),
        ('exhaustive = "no"', ["`exhaustive`", "true or false"]),
        ("search = [10, 20]", ["`search`", "takes one"]),
        ("strategies = []", ["`strategies`", "empty"]),
        ("search = 2.5", ["`search`", "integer"]),
        ('goal = "cheap"', ["`goal`", "cheapest"]),
        ("search = 0", ["`search`", "2 or more"]),
        ("max-cost = nan", ["`max-cost`", "0 or more"]),
        ('steps = "2-4"', ["`steps`", "0,2,4"]),
        ('price = "cheap"', ["`price`", "IN,OUT"]),
        ("price = 2", ["`price`", "IN,OUT"]),
        ('strategies = ["ReadAgain", "Ponder"]', ["`strategies`", "SelfVerify"]),
        ('demos = "missing.json"', ["`demos`", "project/missing.json"]),
        ('storage = "mysql://me:hunter2@127.0.0.1/db"', ["`storage`", "postgresql"]),
        ("seed = 1\nstorage = postgresql://me:hunter2@127.0.0.1/db", ["line 2", "quotes"]),
    ],
)
def test_a_bad_setting_gets_one_message_before_any_call(stepdial, config, sheet, out, text, said):
    with Scripted(planted(peak_at(3))) as server:
        ran = stepdial("sweep", sheet, *served(server, out), "--config", config(text))
    assert (ran.status, server.requests, out.exists(), len(ran.err.splitlines())) == (2, [], False, 1)
    assert all(words in ran.err for words in ("project/stepdial.toml", *said)), ran.err
    assert "hunter2" not in ran.err


def test_a_file_that_cannot_be_read(stepdial, config):
    for file, said in (config("seed = 1", "utf-16"), "as UTF-8"), ("missing.toml", "No such"), ("project", "TOML"):
        ran = stepdial("sweep", "coin", "--config", file)
        assert ran.status == 2 and file in ran.err and said in ran.err


def test_an_error_in_a_flag_is_not_blamed_on_the_file(stepdial, config):
    for value in (0, "many"):
        ran = stepdial("sweep", "coin", "--config", config("search = 9\nseed = 1"), "--search", value)
        assert ran.status == 2 and "--search" in ran.err and "stepdial.toml" not in ran.err


def test_a_mistyped_address_keeps_its_password(stepdial, config, sheet):
    ran = stepdial("sweep", sheet, "--config", config('model = "m"\nbase-url = "htp://me:hunter2@127.0.0.1:1/v1"'))
    assert ran.status == 2 and "`base-url`" in ran.err and "hunter2" not in ran.err


def test_one_file_serves_the_sweep_its_larger_run_and_the_other_commands(stepdial, config):
    sheet, run = write_sheet(Path("pens.csv"), 60), Path("project/runs/pens")
    with Scripted(planted(peak_at(3))) as server:
        address = f'model = "planted"\nbase-url = "{server.url.replace("//", "//me:hunter2@")}"\n'
        file = config(f'{SMALL}{address}out = "runs/pens"\nquestion-column = "question"\nseed = 3\nfresh = true')
        ran = stepdial("sweep", sheet, "--config", file, "--seed=0")
        assert (ran.status, result_of(run)["holdout"]["n"], server.answered) == (0, 8, 32)

        larger = shlex.split(ran.out.rpartition("Larger run")[2].splitlines()[0])[1:]
        assert stepdial(*larger).status == 0
        assert (result_of(run)["holdout"]["n"], server.answered) == (32, 32 + 2 * 24)

        assert stepdial("test", run, "--config", file).status == 0
        assert stepdial("paper", "steps", sheet, "--config", file, "--out=paper", "--dry-run").status == 0
    assert json.loads(stepdial("check", sheet, "--config", file, "--json").out)["kind"] == "number"
    assert "[ReadAgain]" in stepdial("demos", sheet, "--config", file, "--steps=5").out
    assert "pass --steps" in stepdial("demos", sheet, "--config", file).err
    assert "hunter2" not in ran.out + ran.err
    assert not [path for path in run.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
