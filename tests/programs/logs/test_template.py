import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from programs.logs.calls import call_in
from programs.logs.prompts import chosen_calls, prompts_in
from programs.logs.template import question_in, template_of
from programs.prompt_file.changes import changes
from programs.prompt_file.file import PromptFile
from programs.prompt_file.passthrough import Passthrough
from stepdial.errors import BadInput
from stepdial.files import as_json
from tests.programs.logs.parcels import RULES, THINGS, messages, parcel, request

CALLS = range(20)
OTHER_RULES = "Translate the customer's message into French, and keep every number as it is."


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


def chat(*turns, **settings):
    return {"model": "m", "messages": list(turns), **settings}


def image(n):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,AAAA{n}"}}


def passage(n):
    return f"The {THINGS[n % 7]} are packed in crate {n}, which was weighed at the depot on the morning of day {n}."


def with_history(n):
    *prompt, asked = messages(n)
    return chat(*prompt, *[user(f"Hello, this is order {n}."), said("Go on.")] * (n % 3), asked)


def with_a_tool(n):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "weigh", "arguments": "{}"}}
    steps = [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "tool", "content": str(n)}]
    tools = [{"type": "function", "function": {"name": name}} for name in ("weigh", THINGS[n % 7])]
    return chat(*messages(n), *steps * (n % 2), tools=tools, user=f"u{n}")


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


# For each kind of log: its requests, and the texts of the template's first and last messages.
LOGS = {
    "history": (with_history, RULES, "Parcel: {{ parcel }}"),
    "tools": (with_a_tool, RULES, "Parcel: {{ parcel }}"),
    "images": (
        lambda n: chat(*messages(n)[:-1], user([*map(image, range(n % 3)), *blocks(f"Parcel: {parcel(n)}")])),
        RULES,
        "Parcel: {{ parcel }}",
    ),
    "an image alone": (lambda n: chat(user([*blocks(RULES), image(n)])), RULES, RULES),
    "a passage in the system message": (
        lambda n: request(n, f"{RULES}\n<notes>\n{THINGS[n % 7]} {n}\n</notes>\nUse the notes."),
        RULES + "\n<notes>\n{{ notes }}\n</notes>\nUse the notes.",
        "Parcel: {{ parcel }}",
    ),
    "one text": (
        lambda n: {"model": "m", "prompt": f"{RULES} {{x}}\n\nContext: {THINGS[n % 7]}\n\nQ: {parcel(n)}\nA:"},
        *[RULES + " {x}\n\nContext: {{ context }}\n\nQ: {{ input }}\nA:"] * 2,
    ),
    "the question first": (
        lambda n: chat(user(f"{parcel(n)}\n\n{RULES}")),
        *["{{ input }}\n\n" + RULES] * 2,
    ),
    "a prefill": (lambda n: {"model": "m", "system": RULES, "messages": [user(parcel(n)), said("{")]}, RULES, "{"),
    "system blocks": (
        lambda n: {"model": "m", "system": blocks(RULES, *map(passage, range(n % 3))), "messages": [user(parcel(n))]},
        RULES,
        "{{ input }}",
    ),
    "responses": (
        lambda n: {"model": "m", "instructions": RULES, "input": parcel(n) if n % 2 else [user(parcel(n))]},
        RULES,
        "{{ input }}",
    ),
}


def calls_of(bodies):
    return [call_in({"request": body}) for body in bodies]


def sent(template, call):
    values = question_in(call, template).fields
    passed = Passthrough.among(values)
    return passed.around(template.filled(values)), template.settings | passed.settings


@pytest.mark.parametrize("kind", LOGS)
def test_the_template_holds_what_is_shared_and_gives_each_request_back(kind):
    make, first, last = LOGS[kind]
    calls = calls_of(map(make, CALLS))
    template = template_of(calls)
    template.check()
    texts = [each["content"] for each in template.messages]
    assert [text if isinstance(text, str) else text[0]["text"] for text in (texts[0], texts[-1])] == [first, last]
    assert [sent(template, call) for call in calls] == [(call.messages, call.settings) for call in calls]
    assert len({question_in(call, template).text for call in calls}) == len(calls)
    assert len(prompts_in(calls)) == 1


TEXT = st.lists(st.sampled_from([*'{}%#\r\n:<>" ab1é', "{{ x }}", "Label: ", "one two three four "]), max_size=12)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TEXT.map("".join), min_size=3, max_size=3), st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4))
def test_any_text_comes_back_as_it_was(fixed, values):
    texts = (f"{fixed[0]}{''.join(one)}{fixed[1]}{''.join(other)}{fixed[2]}" for one, other in values)
    calls = calls_of(chat({"role": "system", "content": fixed[1]}, user(text)) for text in texts)
    template = template_of(calls)
    assert [sent(template, call)[0] for call in calls] == [call.messages for call in calls]


def test_a_call_of_another_prompt_has_no_question():
    template = template_of(calls_of(map(request, CALLS)))
    assert question_in(*calls_of([request(50)]), template).text == parcel(50)
    assert question_in(*calls_of([request(50, OTHER_RULES)]), template) is None


MIXES = {
    "other rules": lambda n: request(n, OTHER_RULES),
    "a newer version": lambda n: request(n, f"{RULES} Anything made of glass always goes on a pallet, however light."),
    "a short edit": lambda n: request(n, f"{RULES} Be polite."),
    "an older version": lambda n: request(n, RULES.partition(" End")[0].replace("pick", "choose")),
    "another model": lambda n: request(n) | {"model": "gpt-4o"},
    "another temperature": lambda n: request(n) | {"temperature": 1},
    "no system message": lambda n: (
        chat(user(f"{OTHER_RULES}\n{parcel(n)}")) | {"model": "gpt-4o-mini", "temperature": 0}
    ),
}


@pytest.mark.parametrize("other", MIXES)
def test_mixed_prompts_are_listed_with_their_counts(other):
    prompts = prompts_in(calls_of([*map(MIXES[other], range(8)), *map(request, CALLS)]))
    with pytest.raises(BadInput, match=r"(?s)mixes 2 prompts.*--log-prompt 1.*1\. 20 calls.*2\. 8 calls") as error:
        chosen_calls(prompts, None)
    assert len({line.partition("calls")[2] for line in str(error.value).splitlines()[1:]}) == 2
    assert [call.request for call in chosen_calls(prompts, "2")] == list(map(MIXES[other], range(8)))


@pytest.mark.parametrize(
    "make",
    [
        lambda n: request(n, f"Today is 2026-03-{n % 3 + 1:02}. {RULES}"),
        lambda n: request(n, f"You work for {THINGS[n % 2]} Limited. {RULES}"),
        lambda n: request(n, f"{RULES}\n\nContext:\n{passage(n % 3)}"),
        lambda n: request(n, f"{RULES}\n\n{' '.join([THINGS[n % 7], THINGS[n % 2]] * 9)}"),
        lambda n: chat(messages(n)[0], user(f"{[OTHER_RULES, passage(0)][n % 2]} {parcel(n)}")),
        lambda n: chat(user(passage(n))),
    ],
    ids=["a date", "a name", "a few passages", "many passages", "two kinds of question", "no instructions"],
)
def test_what_one_prompt_fills_in_makes_no_second_prompt(make):
    assert len(prompts_in(calls_of(map(make, range(42))))) == 1


def test_a_stray_call_needs_no_choice_and_a_choice_must_be_one_request():
    fewer_demos = request(0) | {"messages": [*messages(0)[:3], messages(0)[-1]]}
    strays = [request(0, "Say OK."), request(0, f"{RULES} Hurry."), fewer_demos, chat(user("ping"))]
    prompts = prompts_in(calls_of([*map(request, range(80)), *strays]))
    assert [call.request for call in chosen_calls(prompts, None)] == list(map(request, range(80)))
    for choice, cause in (("9", "no prompt"), ("all", "different models")):
        with pytest.raises(BadInput, match=cause):
            chosen_calls(prompts, choice)


def test_the_changes_say_which_message_they_are_in():
    def file(system, *turns):
        return PromptFile("request.json", as_json({"system": system, "messages": [*turns, user("{{ q }}")]}))

    old = file("Rules.", user("one"), said("Since.\nA: {{ '{' }}{1}}"), user("two"), said("A: 2"))
    new = file("Rules.\nBe brief.", user("one"), said("A: {{ '{' }}{1}}"))
    assert changes(old, new, {"temperature": 0}) == [
        *('The request\'s "system":', " Rules.", "+Be brief."),
        *("Message 2 (assistant):", "-Since.", " A: {{1}}"),
        *("Message 3 (user) is taken out:", "-two", "Message 4 (assistant) is taken out:", "-A: 2"),
        *("The setting temperature:", "+0"),
    ]
    assert changes(file("Rules."), file("Rules.", user("one")), {})[0].startswith("A new message (user), after the req")
