import io
import json
import re

import pytest
from pypdf import PdfReader

from sweeps.report import figures, write_paper_report, write_report
from sweeps.report.comparison import write_comparison
from sweeps.runs.files import Run, saved_prompts
from sweeps.wording import plain_name
from tests.planted import ROOT, result_of, run_here, served
from tests.scripted import Scripted
from tests.sweeps.report.papers import made_up, written
from tests.sweeps.report.runs import QUESTION_HTML, REPLY_HTML, edited

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), broken = []
    for (let text; text = texts.nextNode();) {
        for (const word of text.data.matchAll(/--[a-z-]+|[\\w$.]{2,20}/g)) {
            range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length)
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0])
        }
    }
    return broken
}"""
CUT_BOXES = "all => all.filter(box => box.scrollHeight > box.clientHeight || box.scrollWidth > box.clientWidth).length"


def assert_inert(seen, url):
    assert seen.page.evaluate("window.ran") is None
    assert [each for each in seen.requests if not each.startswith("data:")] == [url]
    assert not seen.complaints
    assert seen.page.locator("script, body style, img:not(figure img)").count() == 0


def name_in_html(result):
    result["task"]["name"] = result["model"]["name"] = result["model"]["description"] = f"</title>{REPLY_HTML}"
    result["warnings"] = result["notes"] = [QUESTION_HTML]


@pytest.mark.parametrize("without_policy", [False, True])
def test_html_in_questions_replies_and_names_stays_text(folder, no_drawing, visit, without_policy):
    url = write_report(edited(folder, name_in_html)).as_uri()
    seen = visit(url, bypass_csp=without_policy)
    seen.page.evaluate(OPEN_ALL)
    assert_inert(seen, url)
    for place in ("#prompt .turn:nth-child(2)", "#demos .question", "#fixed .question", "#broke .question", ".warning"):
        assert QUESTION_HTML in seen.page.locator(place).first.inner_text()
    replies = seen.page.locator("#fixed .reply").all_inner_texts()
    assert len(replies) == 2 * result_of(folder)["holdout"]["fixed"] and all(REPLY_HTML in each for each in replies)


def test_the_policy_would_stop_html_that_slipped_through(folder, visit):
    page = folder / "report.html"
    page.write_text(page.read_text(encoding="utf-8").replace("<main>", f"<main>{QUESTION_HTML}"), encoding="utf-8")
    assert visit(page.as_uri(), bypass_csp=True).page.evaluate("window.ran") is not None
    assert visit(page.as_uri()).page.evaluate("window.ran") is None


@pytest.mark.parametrize(("width", "height"), [(375, 667), (1200, 800)])
def test_the_first_screen_says_what_to_ship(swept, visit, width, height):
    page = visit((swept / "report.html").as_uri(), width, height).page
    assert page.inner_text("h1").startswith("Ship +2 steps") and page.inner_text("#verdict").startswith("Better")
    for place in ("h1", "#verdict", ".headline", *["header img"] * (width > 1000)):
        box = page.locator(place).bounding_box()
        assert box["y"] + box["height"] <= height
    page.evaluate(OPEN_ALL)
    assert page.evaluate(OVERFLOW) == 0
    pictures = page.evaluate("[...document.images].map(each => [each.naturalWidth, each.width])")
    assert len(pictures) == 4 and all(natural == 1200 and shown >= 340 for natural, shown in pictures)


def test_the_prompt_and_its_added_steps_read_without_scripts(swept, visit):
    page = visit((swept / "report.html").as_uri(), java_script_enabled=False).page
    request = (swept / "prompt/messages.json").read_text(encoding="utf-8")
    turns = [page.locator(f"#prompt .turn {part}").all_text_contents() for part in ("small", "pre")]
    assert list(zip(*turns, strict=True)) == [
        (turn["role"], turn["content"]) for turn in json.loads(request)["messages"]
    ]
    assert page.inner_text("#prompt .prompt summary") == f"{len(turns[0]) - 4} more turns"
    assert page.text_content(".whole") == request
    links = [link.get_attribute("href") for link in page.locator("#prompt a").all()]
    assert sorted(links) == [f"prompt/{name}" for name in ("messages.json", "program.json", "prompt.txt")]
    steps = saved_prompts(Run(swept))[result_of(swept)["recommendation"]["name"]]["demos"][0]["steps"]
    added = page.locator(".demo").first.locator(".added")
    origins = [step["origin"] for step in steps if step["origin"] != "base"]
    assert added.locator("small").all_inner_texts() == [*map(plain_name, origins)]
    colours = added.evaluate_all("steps => steps.map(step => getComputedStyle(step).borderLeftColor)")
    assert len(set(colours)) == len(set(origins)) > 0
    page.click("#fixed summary")
    assert page.locator("#fixed .change").last.is_visible()


FIRST_SCREENS = {
    "proven": ('Ship the "notes" prompt', "It is shown to be within 20 points", "Reply tokens 43 21 −51%"),
    "unproven": ("Ship the base demos", "No saving was proven", "base demos ship notes not proven"),
    "no_gain": ("Ship +2 steps, the best bet", "It is the best bet, and no gain is shown", "Accuracy 70.0%"),
    "worse": ("Ship the base demos", "Worse", "Accuracy 100.0% Reply tokens 43"),
    "incomplete": ("Ship the base demos", "No verdict", ""),
    "two_models": ("Ship the base demos (on small)", "It is shown to be within 20 points", "−90%"),
}


def test_each_outcome_fits_the_first_screen_of_a_desktop_and_of_a_dark_phone(outcomes, visit):
    seen = visit("about:blank", color_scheme="dark")
    page = seen.page
    for name, (heading, verdict, change) in FIRST_SCREENS.items():
        page.goto((outcomes[name].run.folder / "report.html").as_uri())
        assert page.inner_text("h1") == heading and page.inner_text("#verdict").startswith(verdict), name
        assert change in " ".join(" ".join(page.locator(".headline").all_inner_texts()).split()), name
        step = "#next" if outcomes[name].run.result.test else "#further"
        for width, height, places in (1200, 800, f"header figure, #verdict, {step}"), (375, 667, f"#verdict, {step}"):
            page.set_viewport_size({"width": width, "height": height})
            bottoms = page.locator(places).evaluate_all("all => all.map(each => each.getBoundingClientRect().bottom)")
            assert len(bottoms) == len(places.split(",")) and max(bottoms) <= height, name
            assert page.evaluate(OVERFLOW) == 0 and not page.evaluate(BROKEN_WORDS), name
        sections = page.evaluate("[...document.querySelectorAll('section[id]')].map(each => '#' + each.id)")
        assert [link.get_attribute("href") for link in page.locator("nav a").all()] == sections, name
    assert "invert" not in page.evaluate("getComputedStyle(document.images[0]).filter")
    scrolled = """box => {
        box.scrollLeft = 999
        const [name, frame] = [box.querySelector('tbody th'), box].map(each => each.getBoundingClientRect().x)
        return [box.scrollLeft > 0, name - frame]
    }"""
    assert page.locator("#search .scroll").evaluate(scrolled) == [True, 0]
    assert not seen.complaints


def test_long_replies_scroll_inside_their_boxes_on_a_phone(folder, no_drawing, visit):
    def lengthen(rows):
        return [row | {"reply": "unbroken" * 300 + "\nA line." * 2000 + row["reply"]} for row in rows]

    page = visit(write_report(edited(folder, change_answers=lengthen)).as_uri(), 375, 667).page
    reply = page.locator("#fixed .reply").first
    assert page.evaluate(OVERFLOW) == 0 and reply.bounding_box()["height"] < 667
    assert reply.evaluate("box => box.scrollHeight > box.clientHeight") and "The answer is" in reply.inner_text()[-40:]


def test_nothing_is_cut_off_in_print(swept, visit):
    page = visit((swept / "report.html").as_uri(), width=672).page  # A4 within the margins
    page.emulate_media(media="print")
    assert page.evaluate(OVERFLOW) == 0
    assert page.locator(".prompt, .reply, .scroll").evaluate_all(CUT_BOXES) == 0
    assert page.locator(".prompt:visible").count() == 1


def test_the_screen_and_the_printed_page_hold_the_whole_diff(tmp_path, no_drawing, quick_study, visit):
    body = json.loads((ROOT / "examples/ticket_prompt.json").read_text())
    steps = [f"Clue {number} points to this queue." for number in range(150)]
    body["messages"][2]["content"] = json.dumps({"reasoning": steps, "queue": "oncall"}, indent=1)
    (prompt := tmp_path / "long.json").write_text(
        json.dumps(body | {"messages": [*body["messages"][:3], body["messages"][-1]]})
    )
    flags = ("--no-labels", "--steps=0", "--styles=answer", "--no-references", "--search=4", "--holdout=12")
    with Scripted(lambda body: '{"reasoning": [], "queue": "oncall"}') as server:
        flags += ("--tolerance=40", *served(server, tmp_path / "run"))
        assert run_here("sweep", ROOT / "examples/tickets.csv", "--prompt", prompt, *flags) == 0
    page = visit((tmp_path / "run/report.html").as_uri()).page
    assert page.locator("#diff").evaluate_all(CUT_BOXES) == 0
    printed = " ".join(each.extract_text() for each in PdfReader(io.BytesIO(page.pdf())).pages)
    assert re.findall(r"Clue\s+(\d+)\s+points", printed) == [str(number) for number in range(150)]


def test_the_cost_figure_orders_the_finalists_as_the_text_does(outcomes, visit):
    page = visit("about:blank").page
    for name in ("proven", "no_gain", "two_models"):
        run = outcomes[name].run
        page.goto((run.folder / "report.html").as_uri())
        headings = [text.lower() for text in page.locator("#held-out thead th").all_inner_texts()]
        rows = [row.locator("bdi").all_inner_texts() for row in page.locator("#held-out tbody tr").all()]
        names, costs = zip(
            *(
                (row[0], row[headings.index("to serve 1,000" if name != "no_gain" else "cost in tokens")])
                for row in rows
            ),
            strict=True,
        )
        scores, bars = figures.accuracy_by_cost(run.result).axes
        assert len(set(costs)) > 1 and tuple(line.get_label() for line in scores.lines) == names
        assert tuple(text.get_text() for text in bars.texts[:-1]) == costs
        assert (widths := [bar.get_width() for bar in bars.patches]) == sorted(widths)
        assert page.get_attribute("header img", "alt").endswith("; ".join(names))


@pytest.mark.parametrize(("width", "media"), [(1200, "screen"), (672, "print")])
def test_a_comparison_shows_every_figure_and_name_whole(outcomes, tmp_path, no_drawing, visit, width, media):
    runs = [outcome.run for outcome in outcomes.values()]
    page = visit(write_comparison(runs, tmp_path / "all.html")[0].as_uri(), width).page
    page.emulate_media(media=media)
    assert "$" in page.inner_text("#runs") and page.locator(".scroll").evaluate_all(CUT_BOXES) == 0
    assert not page.evaluate(BROKEN_WORDS)


def test_a_comparison_is_inert_and_fits_a_phone(swept, folder, tmp_path, visit):
    url = write_comparison([Run(swept), edited(folder, name_in_html)], tmp_path / "both.html")[0].as_uri()
    seen = visit(url, 375, 667, bypass_csp=True)
    assert_inert(seen, url)
    assert REPLY_HTML in seen.page.inner_text("#runs") and seen.page.evaluate(OVERFLOW) == 0


def test_the_papers_page_is_inert_fits_a_dark_phone_and_links_its_sweeps(tmp_path, no_drawing, visit):
    result = made_up(sources=(QUESTION_HTML, "coin"), models=(REPLY_HTML,))
    url = write_paper_report(written(tmp_path / "paper", result, ran_here=True)).as_uri()
    seen = visit(url, 375, 667, bypass_csp=True, color_scheme="dark")
    page = seen.page
    page.evaluate(OPEN_ALL)
    assert_inert(seen, url)
    assert page.evaluate(OVERFLOW) == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    preview = page.locator("#experiment-wrong .changes").first
    assert preview.locator(".edit .reply").all_inner_texts() == ["10 + 38 = 48", f"10 + 8 = 48 {REPLY_HTML}"]
    page.locator("#run a").first.click()
    assert page.title() == "A sweep"
