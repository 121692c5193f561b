"""How many questions a sweep under `cheapest` asks."""

from tests.planted import result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring

FLAGS = ("--goal", "cheapest", "--no-references", "--steps=0", "--styles", "answer", "--price", "1,4")


def test_a_sweep_that_keeps_its_baseline_records_enough_to_catch_a_fall_of_five_points(stepdial, tmp_path, out):
    sheet, has_fallen = write_sheet(tmp_path / "pens.csv", 1000), [False]
    respond = erring(lambda red: red % 6 == 0 or (has_fallen[0] and red % 18 == 1), cheaper=lambda red: red % 3 != 0)
    with Scripted(respond) as server:
        stepdial("sweep", sheet, *served(server, out), *FLAGS, "--search", 8)
        has_fallen[0] = True
        tested = stepdial("test", out)
    assert (result_of(out)["recommendation"]["name"], result_of(out)["saving"]["n"]) == ("0", 480)
    assert tested.status == 3 and "A drop of about 4 points" in " ".join((tested.out + tested.err).split())


def test_exhaustive_asks_every_prompt_every_search_question(stepdial, sheet, out):
    with Scripted(erring(cheaper=lambda red: 1)) as server:
        stepdial("sweep", sheet, *served(server, out), *FLAGS, "--exhaustive", "--search", 70, "--holdout", 12)
    assert [row["n"] for row in result_of(out)["prompts"]] == [70, 70]
