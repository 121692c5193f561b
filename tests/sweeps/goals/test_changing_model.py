"""A served model can change under its name, so each test buys both sides of its pairs."""

from tests.loopback import Fault
from tests.planted import added_steps, planted, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring, pens

SIZES = ("--no-references", "--mixes", 0, "--search", 24, "--holdout", 40)


def test_an_extended_run_does_not_set_a_new_prompt_against_old_replies(stepdial, sheet, out):
    accuracy = [0.5]
    with Scripted(planted(lambda steps: accuracy[0])) as server:
        stepdial("sweep", sheet, *served(server, out), *SIZES, "--steps=0,1")
        accuracy[0] = 1.0
        server.requests.clear()
        stepdial("sweep", sheet, *served(server, out), *SIZES, "--steps=0,1,3")
        result, bought = result_of(out), list(server.requests)
        stepdial("sweep", sheet, *served(server, out), *SIZES, "--steps=0,1,3")
        assert server.requests == bought
    assert (result["best"]["steps"], result["verdict"], result["holdout"]["gain"]) == (3, "no_detectable_gain", 0)
    # Each question's replies are bought side by side, and not one prompt after the other.
    assert {added_steps(body) for body in bought[-24:]} >= {0, 3}


def test_a_new_folder_does_not_ship_from_the_replies_of_an_old_test(stepdial, tmp_path):
    sheet, errors = write_sheet(tmp_path / "pens.csv", 130), [0]
    flags = ("--goal", "cheapest", "--tolerance", 10, "--steps=0", "--styles", "answer", "--price", "1,4", *SIZES[:3])
    with Scripted(erring(cheaper=lambda red: errors[0] * (red % 3 == 0))) as server:
        stepdial("sweep", sheet, *served(server, tmp_path / "before"), *flags, "--search", 8)
        errors[0] = 1
        stepdial("sweep", sheet, *served(server, tmp_path / "after"), *flags, "--search", 8)
    assert result_of(tmp_path / "before")["saving"]["proven"]
    assert result_of(tmp_path / "after")["recommendation"]["name"] == "0"


def test_more_held_out_questions_for_the_same_finalists_buy_only_the_new_pairs(stepdial, sheet, out):
    with Scripted(planted(lambda steps: 0.5)) as server:
        stepdial("sweep", sheet, *served(server, out), *SIZES[:-1], 20, "--steps=0,1")
        server.requests.clear()
        stepdial("sweep", sheet, *served(server, out), *SIZES[:-1], 30, "--steps=0,1")
    assert len(server.requests) == 2 * 10


def test_a_failed_call_that_is_asked_again_is_not_set_against_an_old_reply(stepdial, sheet, out, monkeypatch):
    monkeypatch.setattr("stepdial.models.client.Client._wait", lambda *_: None)
    is_mended = [False]

    def respond(body):
        red, *others = pens(body["messages"][-1]["content"])
        if red % 3 == 0 and added_steps(body) and not is_mended[0]:
            raise Fault("server_error")
        return f"The answer is {red + sum(others) + (red % 3 == 0 and not is_mended[0])}."

    def bought():
        before = server.answered
        stepdial("sweep", sheet, *served(server, out), *SIZES[:3], "--search", 6, "--holdout", 30, "--steps=0,2")
        return server.answered - before

    with Scripted(respond) as server:
        assert bought() and not bought()
        is_mended[0] = True
        assert bought() and not bought()
    assert [row["holdout"]["accuracy"] for row in result_of(out)["prompts"]] == [1, 1]
