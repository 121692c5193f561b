"""A folder from someone else chooses no paid model and loosens no cap. A loopback server stands in for OpenAI."""

import json

import pytest

import programs
from stepdial.errors import BadInput
from tests.planted import problem, result_of
from tests.sweeps.regression.test_command import edit

KEY, QUESTION = "sk-made-up", problem(999)["question"]


@pytest.fixture
def hosted(swept, monkeypatch):
    """Makes the folders say that they were measured on a provider's model."""
    monkeypatch.setenv("OPENAI_BASE_URL", swept.server.url)
    monkeypatch.setenv("ANTHROPIC_API_BASE", swept.server.url)
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, KEY)

    def claim(name="openai/gpt-4o", *, rate=None, repeats=1, **model):
        model |= {"name": name, "price": None}
        if rate is not None:
            model["price"] = {"input": rate, "output": rate, "cached_input": None, "cache_write": None}
        edit(swept.run / "result.json", lambda result: result["model"].update(model))
        edit(swept.prompt / "about.json", lambda about: about.update(model=name))
        edit(swept.prompt / "holdout.json", lambda old: old.update(model=old["model"] | model, repeats=repeats))

    return claim


@pytest.mark.parametrize(
    ("name", "in_process"), [("openai/gpt-4o", False), ("openai/gpt-4o", True), ("anthropic/claude-haiku-4-5", False)]
)
def test_a_folder_alone_chooses_no_paid_model(swept, stepdial, hosted, tmp_path, name, in_process):
    hosted(name, in_process=in_process)
    for command in (
        ("test", swept.prompt, swept.sheet),
        ("test", swept.run),
        ("ask", swept.run, QUESTION),
        ("sweep", swept.sheet, "--prompt", swept.prompt, "--out", tmp_path / "new"),
    ):
        ran = stepdial(*command)
        assert ran.status == 2 and f"add: --model {name}" in ran.err and not swept.server.requests


def test_the_flag_or_the_users_own_sweep_confirms_a_model(swept, stepdial, hosted, tmp_path):
    hosted()
    assert stepdial("test", swept.prompt, swept.sheet, "--model", "openai/gpt-4o").status == 0
    own = tmp_path / "own"
    sweep = ("sweep", swept.sheet, "--model", "openai/gpt-4o-mini", *swept.sweep[6:-1], own, "--holdout", 6)
    for command in (sweep, ("test", own / "prompt", swept.sheet), ("ask", own, QUESTION)):
        assert stepdial(*command).status == 0
    assert swept.server.headers[-1]["authorization"] == f"Bearer {KEY}"
    prompts = own / "prompts.jsonl"
    prompts.write_text(
        prompts.read_text().replace('"max_completion_tokens": 1024', '"max_completion_tokens": 99000000')
    )
    assert "This one call could cost $59" in stepdial("ask", own, QUESTION).err


def test_a_server_on_this_machine_needs_no_flag_and_gets_no_key(swept, stepdial, hosted):
    assert stepdial("test", swept.prompt, swept.sheet).status == 0
    assert swept.server.headers[-1]["authorization"] == "Bearer none"


def test_a_judge_that_only_the_folder_names_is_not_asked(swept, stepdial, hosted):
    edit(swept.prompt / "holdout.json", lambda record: record.update(scorer="judge:openai/gpt-4o"))
    ran = stepdial("test", swept.prompt, swept.sheet)
    assert ran.status == 2 and "add: --scorer judge:openai/gpt-4o" in ran.err and not swept.server.requests


@pytest.mark.parametrize(
    ("name", "claims", "flags", "said"),
    [
        ("openai/gpt-4o", {"rate": 0, "repeats": 400}, [], "Raise --max-cost, which is $5"),
        ("openai/gpt-4o", {"rate": 1e-6}, ["--max-cost=0.01"], "Raise --max-cost"),
        ("openai/unlisted", {"rate": 1e-6}, [], "add: --price 1e-06,1e-06"),
        ("openai/unlisted", {"repeats": 400}, [], "add: --max-calls 20000"),
    ],
)
def test_a_folders_price_and_repeats_loosen_no_cap(swept, stepdial, hosted, name, claims, flags, said):
    hosted(name, **claims)
    ran = stepdial("test", swept.prompt, swept.sheet, "--model", name, *flags)
    assert ran.status == 2 and said in ran.err and not swept.server.requests


def test_the_users_own_price_and_repeats_are_remembered(shop, stepdial, monkeypatch, tmp_path):
    test = ("test", shop.run / "prompt", shop.sheet)
    assert stepdial(*shop.sweep, "--holdout", 6, "--price", "10,30").status == 0
    assert stepdial(*test, "--max-cost=1").status == 0
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("STEPDIAL_HOME", str(tmp_path / "another home"))
        assert "add: --price 10,30" in stepdial(*test, "--max-cost=1").err
    edit(shop.run / "prompt/holdout.json", lambda old: old.update(model=old["model"] | {"price": None}, repeats=999))
    assert "Raise --max-cost, which is $5" in stepdial(*test).err

    monkeypatch.setenv("OPENAI_BASE_URL", shop.server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    sweep = ("sweep", shop.sheet, "--model", "openai/unlisted", *shop.sweep[6:-1], tmp_path / "twice")
    assert stepdial(*sweep, "--holdout", 6, "--repeats", 2).status == 0
    assert stepdial("test", tmp_path / "twice").status == 0


@pytest.mark.parametrize("setting", [{"best_of": 20}, {"models": ["dear"]}, {"extra_body": {"model": "dear"}}])
def test_a_saved_request_names_no_other_model(swept, stepdial, setting):
    edit(swept.prompt / "messages.json", lambda request: request.update(setting))
    for command in (
        ("test", swept.prompt, swept.sheet),
        (*swept.sweep[:-1], swept.run / "new", "--prompt", swept.prompt),
    ):
        assert "Take that setting out" in stepdial(*command).err and not swept.server.requests
    edit(
        swept.prompt / "program.json",
        lambda state: state["metadata"]["stepdial"]["predictors"]["predict"]["config"].update(extra_body=setting),
    )
    with pytest.raises(BadInput, match="Take that setting out"):
        programs.load(swept.prompt)


@pytest.mark.parametrize("setting", [{"n": 100}, {"model": "dear"}])
def test_nor_do_the_settings_beside_a_prompt_file(sorter, stepdial, tickets, example, rows, tmp_path, setting):
    run, sizes = tmp_path / "run", ("--steps=0", "--no-references", "--search=2", "--holdout=4", "--writer=template")
    served = ("--model", "sorter", "--base-url", sorter.url)
    assert stepdial("sweep", tickets, "--prompt", example, *served, *sizes, "--out", run).status == 0
    sorter.requests.clear()
    for file in (run / "prompts.jsonl", run / "prompt/program.json"):
        file.write_text(file.read_text().replace('"overrides": {}', f'"overrides": {json.dumps(setting)}'))
    inputs = [f"--input={name}={rows[0][name]}" for name in result_of(run)["task"]["inputs"]]
    for command in (("test", run), ("ask", run, *inputs)):
        assert "Take that setting out" in stepdial(*command).err and not sorter.requests
    with pytest.raises(BadInput, match="Take that setting out"):
        programs.load(run)


@pytest.mark.parametrize("row", [{"calls": -999}, {"cost": -50.0}, {"cost": None, "known_cost": float("nan")}])
def test_spending_under_zero_raises_no_cap(swept, stepdial, row):
    edit(swept.run / "run.json", lambda state: state["spent"].update(elsewhere={"calls": 0} | row))
    ran = stepdial(*swept.sweep[:-1], swept.run, "--max-calls=200")
    assert "is damaged" in ran.err and not swept.server.requests


def test_a_recorded_plan_buys_no_more_than_the_command_asks(shop, stepdial):
    sweep = (*shop.sweep, "--holdout", 6)
    assert stepdial(*sweep).status == 0
    shop.server.requests.clear()
    larger = {"lengths": [0, 1, 2], "search": 40, "share": 40, "holdout": 60, "references": ["zero-shot"]}
    edit(shop.run / "run.json", lambda state: state["plans"][0]["plan"].update(larger))
    assert stepdial(*sweep).status == 0 and not shop.server.requests
