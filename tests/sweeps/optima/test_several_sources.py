import csv
import json
import shlex
import shutil
from unittest.mock import Mock

import pytest

from sweeps.runs.files import Run
from tests.loopback import Fault, prompt_text
from tests.planted import peak_at, planted, problem, result_of, served, write_sheet
from tests.scripted import Scripted

pytestmark = pytest.mark.usefixtures("no_report", "no_drawing", "quick_study")
SMALL = ("--steps=0,1", "--exhaustive", "--search=4", "--holdout=4")
answer = planted(peak_at(1))


def sheet_of(place, shop):
    place.parent.mkdir(exist_ok=True)
    return write_sheet(place, 60, change=lambda row: row | {"question": row["question"].replace("A shop", shop)})


@pytest.fixture
def sheets(tmp_path):
    return [sheet_of(tmp_path / f"{name}.csv", f"{name.capitalize()}'s shop") for name in ("ann", "bob", "cy")]


@pytest.fixture
def server():
    with Scripted(answer) as server:
        yield server


def rows_of(out):
    with (out / "optima.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def larger_run(ran):
    return shlex.split(ran.out.partition("Larger run  stepdial ")[2].splitlines()[0])


def test_one_cap_is_shared_kept_on_a_resume_and_extended_by_the_line_that_is_printed(stepdial, sheets, server, out):
    command = ("sweep", *sheets, *served(server, out), "--steps=0,1", "--exhaustive", "--max-calls=75")
    assert "Caps       75 calls" in stepdial(*command, "--dry-run").out
    assert not out.exists()
    assert not server.requests

    ran, rows = stepdial(*command), rows_of(out)
    assert [(row["source"], row["status"]) for row in rows] == [(each.stem, "finished") for each in sheets]
    assert all(15 <= int(row["calls"]) <= 25 for row in rows)
    assert (bought := len(server.requests)) == sum(Run(out / row["folder"]).result.spent.calls for row in rows)
    assert (stepdial(*command).status, len(server.requests), rows_of(out)) == (0, bought, rows)

    assert stepdial(*larger_run(ran)).status == 0
    assert 150 < len(server.requests) <= 300


def test_a_plan_follows_neither_the_clock_nor_a_forecast_that_has_changed(stepdial, sheets, server, out, monkeypatch):
    command = ("sweep", *sheets[:2], *served(server, out), "--steps=0,1", "--exhaustive", "--price=100,100")
    command += ("--max-cost=3", "--max-minutes=30", "--max-tokens=100")
    stepdial(*command)
    bought, plans = len(server.requests), [(out / name / "run.json").read_text() for name in ("ann", "bob")]
    assert 1 < sum(float(row["cost"]) for row in rows_of(out)) <= 3
    monkeypatch.setattr("sweeps.batch.fair_shares", lambda total, *_: [0.9 * total, 0.1 * total])
    stepdial(*command)
    assert len(server.requests) == bought
    assert [(out / name / "run.json").read_text() for name in ("ann", "bob")] == plans


def test_the_last_source_gets_its_part_of_the_time(stepdial, sheets, out):
    with Scripted(answer, latency=0.05) as server:
        stepdial("sweep", *sheets, *served(server, out), "--steps=0,1", "--concurrency=1", "--max-minutes=0.04")
    assert [row["status"] for row in rows_of(out)] == ["stopped by --max-minutes"] * 3


def test_a_model_in_process_is_loaded_once(stepdial, sheets, out, tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="needs the local extra")
    from stepdial.models.embedded import loading
    from tests.stepdial.models.embedded.tiny import save_tiny_model

    monkeypatch.setattr(loading, "load_batcher", load := Mock(wraps=loading.load_batcher))
    model = save_tiny_model(tmp_path / "tiny", "llama", max_position_embeddings=4096)
    (demos := tmp_path / "demos.json").write_text(json.dumps([problem(900)]))
    stepdial("sweep", *sheets[:2], f"--model=hf/{model}", "--demos", demos, "--max-tokens=2", "--out", out, *SMALL)
    assert ([int(row["calls"]) > 0 for row in rows_of(out)], load.call_count) == ([True, True], 1)


def test_files_with_one_stem_get_a_run_each_and_a_source_counts_once(stepdial, tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (sheet_of(tmp_path / shop / "=1+1.csv", shop).relative_to(tmp_path) for shop in ("Al", "Bo"))
    flags = (*served(server, "")[:-2], *SMALL)
    ran = stepdial("sweep", first, second, f"./{first}", *flags)
    [out] = (tmp_path / "runs").iterdir()
    assert [row["source"] for row in rows_of(out)] == ["'=1+1", "'=1+1"]
    assert f"\n{second} " in ran.out
    page, bought = (out / "report.html").read_text(), len(server.requests)
    assert all(f'href="{row["folder"]}/report.html"' in page for row in rows_of(out))
    stepdial("sweep", second, first, *flags)
    assert (list((tmp_path / "runs").iterdir()), len(server.requests)) == ([out], bought)


def test_all_is_the_eight_datasets_and_sheet_flags_are_for_the_files(stepdial, sheets, server, tmp_path, monkeypatch):
    from stepdial.tasks.datasets import DATASETS

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stepdial.tasks.datasets.DATASETS", {name: DATASETS[name] for name in ("letters", "coin")})
    shutil.copy(sheets[0], "all")
    ran = stepdial("sweep", "all", "COIN", "./all", "--answer-column=answer", *served(server, "out"), "--dry-run")
    sources = [line.split()[1] for line in ran.out.splitlines() if line.startswith("Source")]
    assert (sources, "./all" in ran.err) == (["letters:", "coin:", "all:"], True)


def test_bad_input_in_the_last_source_is_refused_before_any_call(stepdial, sheets, server, out, tmp_path):
    write_sheet(tiny := tmp_path / "tiny.csv", 3)
    (demos := tmp_path / "demos.json").write_text(json.dumps([problem(900)]))
    for last, flags, said in (
        ("missing.csv", (), "missing.csv"),
        (tiny, (), "tiny"),
        ("coin", ("--demos", demos), "one kind of answer"),
    ):
        ran = stepdial("sweep", sheets[1], last, *served(server, out), *SMALL, *flags)
        assert (ran.status, said in ran.err, out.exists(), server.requests) == (2, True, False, []), ran.err


def test_a_failing_source_is_marked_and_the_others_finish(stepdial, sheets, out):
    def respond(body):
        if "Bob" in prompt_text(body):
            raise Fault("content_filter")
        return answer(body)

    with Scripted(respond) as server:
        ran = stepdial("sweep", *sheets, *served(server, out), *SMALL)
    assert (ran.status, [row["status"] for row in rows_of(out)]) == (1, ["finished", "failed", "finished"])
    assert "bob: It could not be finished. " in ran.out


def test_an_interrupted_fresh_sweep_buys_no_source_twice(stepdial, sheets, server, out, monkeypatch):
    from sweeps.batch import sweep

    def interrupted(task, *others):
        if "bob" in task.name:
            raise KeyboardInterrupt
        return sweep(task, *others)

    command = ("sweep", *sheets, *served(server, out), *SMALL)
    stepdial(*command)
    once = len(server.requests)
    with monkeypatch.context() as patch:
        patch.setattr("sweeps.batch.sweep", interrupted)
        ran = stepdial(*command, "--fresh")
    assert (ran.status, "not started" in ran.out) == (130, True)
    assert [(row["status"], bool(row["ship"])) for row in rows_of(out)][::2] == [
        ("finished", True),
        ("not started", False),
    ]
    stepdial(*command, "--fresh")
    assert len(server.requests) == 2 * once


def test_each_command_knows_the_folder_for_what_it_is(stepdial, sheets, server, out):
    stepdial("sweep", *sheets[:2], *served(server, out), *SMALL)
    bought, table = len(server.requests), (out / "optima.csv").read_bytes()
    for command in (("ask", out, "Why?"), ("export", out), ("test", out), ("dashboard", out), ("report", out, out)):
        ran = stepdial(*command)
        assert (ran.status, f"such as {out / 'ann'}" in ran.err) == (2, True), ran.err
    for command, said in (
        (("sweep", sheets[0], *served(server, out)), "runs of several sources"),
        (("sweep", *sheets, *served(server, out / "ann")), "run of one source"),
        (("paper", "steps", sheets[0], *served(server, out)), "not written by `stepdial paper`"),
    ):
        ran = stepdial(*command)
        assert (ran.status, said in ran.err, len(server.requests)) == (2, True, bought), ran.err
    assert stepdial("export", out / "bob").status == 0
    assert result_of(out / "bob")["task"]["name"].startswith("bob")

    (out / "optima.csv").unlink()
    assert stepdial("report", out).status == 0
    assert (out / "optima.csv").read_bytes() == table
    record = out / "optima.json"
    record.write_text(record.read_text().replace('"folder": "ann"', '"folder": "../ann"'))
    assert "damaged" in stepdial("report", out).err
