"""Small prompt files that would take endless time or memory, and real ones that must stay as they are."""

import itertools
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from jinja2 import Template

from programs.prompt_file.demos.asking import Asking
from programs.prompt_file.file import PromptFile
from stepdial import BadInput

LOOPS = "{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}" + "{% endfor %}" * 3
BIG = "{% set x = 'x' * 200000 %}"


def doubling(first, step):
    return f"{{% set n = namespace(v={first}) %}}{{% for i in range(60) %}}{{% set n.v = {step} %}}{{% endfor %}}"


def aliases(form):
    levels = (f"k{n}: &k{n} {form.replace('ITEMS', ', '.join([f'*k{n - 1}'] * 9))}\n" for n in range(1, 12))
    return f"k0: &k0 {{a: b}}\n{''.join(levels)}prompt: '{{{{ q }}}}'"


ENDLESS = [
    "{% for a in range(60) %}{% if range(99999)|max %}{% endif %}{% endfor %}",
    LOOPS,
    LOOPS.replace("c in range(9999)", "c in range(9999) if false"),
    "{% for a in range(99) recursive %}{{ loop(range(99)) if loop.depth < 9 }}{% endfor %}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "{% macro m(n) %}{{ m(n - 1, varargs, varargs) if n else varargs | string }}{% endmacro %}{{ m(40) }}",
    "{{ range(99999) | max(attribute='real.' * 9999 ~ 'real') }}",
]
HUGE = [
    "{{ 'x' * 4 * 10**8 }}",
    "{% if 400000000 * [1] %}{% endif %}",
    "{{ q * (q | int) }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ 1 | round(999999999, 'ceil') }}",
    "{{ 'x' | center(400000000) }}",
    "{{ ['x'] | map('center', 400000000) | list }}",
    "{{ 'x' | indent(width=400000000, first=true) }}",
    "{{ [1] | batch(400000000, 0) | list }}",
    "{{ [1] | slice(400000000) | list }}",
    "{{ [1] | tojson(400000000) }}",
    "{{ q.zfill(400000000) }}",
    "{{ '\t'.expandtabs(400000000) }}",
    "{{ (1).to_bytes(400000000, 'big') }}",
    "{{ '%400000000s' % q }}",
    "{{ '%.400000000f' | format(1) }}",
    "{{ '%*s' % (400000000, q) }}",
    "{{ '%400000000d' is odd }}",
    "{{ '{:400000000}'.format(q) }}",
    "{{ '{0:{1}{1}{1}}'.format(q, 400) }}",
    "{{ '{a:>400000000}'.format_map({'a': 1}) }}",
    BIG + "{{ ('{0}' * 9999).format(x) }}",
    BIG + "{{ '%(a)s' * 9999 % {'a': x} }}",
    BIG + "{{ x | replace('x', x) }}",
    BIG + "{{ x.translate({120: x}) }}",
    BIG + "{{ range(9999) | join(x) }}",
    BIG + "{{ x.join(range(9999) | map('string')) }}",
    BIG + "{{ range(9999) | map(attribute='no', default=x) | join }}",
    BIG + "{{ {}.fromkeys(range(9999), x) }}",
    BIG + "{{ x | wordwrap(1) }}",
    BIG + "{% set y %}{% for i in range(9999) %}{{ x }}{% endfor %}{% endset %}",
    *(doubling("'x'", step) for step in ("n.v ~ n.v", "n.v + n.v", "[n.v, n.v]", "{1: n.v, 2: n.v}")),
    doubling("'x'", "dict(a=n.v, b=n.v)"),
    doubling("cycler(1)", "cycler(n.v.items, n.v.items)"),
]


def refuse(template):
    with pytest.raises(BadInput, match="1,000,000 characters"):
        (file := PromptFile("p.txt", template + "{{ q }}")).check()
        file.filled({"q": "99999999"})


@pytest.mark.parametrize("template", ENDLESS)
def test_an_endless_template_is_refused_by_its_steps_and_not_by_the_clock(template, monkeypatch):
    monkeypatch.setattr("programs.prompt_file.sandbox.time", SimpleNamespace(thread_time=lambda: 0))
    refuse(template)


@pytest.mark.parametrize("template", HUGE)
def test_a_huge_value_is_refused_before_it_takes_the_memory(template):
    tracemalloc.start()
    try:
        refuse(template)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_slow_steps_run_into_the_time_limit(monkeypatch):
    monkeypatch.setattr("programs.prompt_file.sandbox.MOST_SECONDS", 0.05)
    template = BIG + "{% for i in range(9999) %}{% if x | wordcount %}{% endif %}{% endfor %}{{ q }}"
    with pytest.raises(BadInput, match="seconds"):
        PromptFile("p.txt", template).filled({"q": ""})


def test_the_messages_share_one_allowance_and_each_row_has_its_own_on_any_thread():
    def file(messages):
        return PromptFile("p.json", json.dumps([{"role": "user", "content": "{{ q * 200000 }}"}] * messages))

    with ThreadPoolExecutor(4) as pool:
        assert [len(each[0]["content"]) for each in pool.map(file(1).filled, [{"q": "x"}] * 20)] == [200_000] * 20
        assert isinstance(pool.submit(file(9).filled, {"q": "x"}).exception(), BadInput)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.yaml", aliases("[ITEMS]"), "aliases expand to over 200,000"),
        ("p.yaml", aliases("{<<: [ITEMS]}"), "aliases expand to over 200,000"),
        ("p.yaml", "a: &a [*a]\nprompt: '{{ q }}'", "100 levels"),
        ("p.yaml", "[" * 600, "100 levels"),
        ("p.json", "[" * 100_000, "100 levels"),
        ("p.json", '{"prompt": "{{ q }}", "a": ' + "[" * 600 + "]" * 600 + "}", "100 levels"),
        ("p.txt", "{{ " + "(" * 500 + "q" + ")" * 500 + " }}", "nested too deeply"),
        ("p.txt", "{{ q" + " + q" * 2000 + " }}", "nested too deeply"),
        ("p.txt", doubling("9", "n.v * n.v") + "{{ q }}", "4300 digits"),
        ("p.txt", "{{ q }}{{ lipsum(10**9) }}", "'lipsum' is undefined"),
    ],
    ids=range(10),
)
def test_aliases_and_nesting_have_limits(name, text, message):
    with pytest.raises(BadInput, match=message):
        (file := PromptFile(name, text)).check()
        file.filled({"q": ""})


@pytest.mark.parametrize(
    "template",
    [
        "{% for line in q.splitlines() if line %}{{ loop.index }}/{{ loop.length }}. {{ line | trim }}\n{% endfor %}",
        "{% set lines = q.split('\n') %}{% for i in range(lines | length) %}{{ lines[i] ~ '!' }}{% endfor %}",
        "{% for k, v in {'a': 1, 'b': (2, 3)}.items() %}{{ k }}={{ v }}{% else %}none{% endfor %}{{ '-' * 80 }}",
        "{% for a in range(50) %}{% for b in range(50) %}{{ a * b }} {% endfor %}{% endfor %}",
        "{% macro item(x, mark='*') %}{{ mark }} {{ x | upper }}{% endmacro %}{{ item(q) }}{{ item('b', mark='-') }}",
        "{% set n = namespace(sum=0) %}{% for x in [1, 2] %}{% set n.sum = n.sum + x %}{% endfor %}{{ n.sum ** 20 }}",
        "{{ q.splitlines() | map('title') | select | join(', ') | replace('Line', 'A longer word') | indent(4) }}",
        "{{ q | wordwrap(80) | truncate(100000) | center(80) | tojson(indent=2) }}{{ no | default('none') }}",
        "{{ 'Order 123456789: %5.2f%%' % 2.5 }} {{ '{:,} {w:>9}'.format(5 * 10**9, w=q) }} {{ '%s' | format(q) }}",
        "{% for a in [[1, [2]], 3] recursive %}{{ loop(a) if a is iterable else a }}{% endfor %}{{ 7 is odd }}",
        "{{ 123456 | round }} {{ 50000 | tojson }} {{ ('A rule. ' * 5000 ~ 'CELL N') | replace('CELL', q) }}",
        "{% filter upper %}{% raw %}{{ a }}{% endraw %}{% endfilter %}{{ '{' }}{{ q | striptags | e }}",
    ],
)
def test_a_real_template_gives_what_jinja_gives(template):
    values = {"q": "".join(f"line {number} of a <long> cell\n" for number in range(2000))}
    assert PromptFile("p.txt", template).filled(values)[0]["content"] == Template(template).render(values)


def test_modest_anchors_and_a_huge_cell_are_fine():
    text = "messages:\n- &turn {role: user, content: Hello.}\n- *turn\n- {<<: *turn, content: '{{ q | trim }}'}"
    (file := PromptFile("p.yaml", text)).check()
    assert [each["content"] for each in file.filled({"q": "x" * 10**7})] == ["Hello.", "Hello.", "x" * 10**7]


def test_many_variables_are_not_matched_in_every_combination():
    asking = Asking(0, 0, " ".join(f"{{{{ v{number} }}}}" for number in range(30)) + "!")
    assert asking.values_in("a " * 90) is None
    assert asking.values_in("a " * 30 + "b!")["v29"] == "a b"


def test_check_refuses_a_file_and_a_folder_with_the_limits(stepdial, tickets, tmp_path):
    (tmp_path / "p.txt").write_text(LOOPS + "{{ ticket }}")
    assert "1,000,000 characters" in stepdial("check", tickets, "--prompt", tmp_path / "p.txt", status=2)
    (tmp_path / "about.json").write_text("[" * 100_000)
    assert "damaged" in stepdial("check", tickets, "--prompt", tmp_path, status=2)


def test_a_template_that_is_slow_on_every_row_is_refused(stepdial, tickets, tmp_path, monkeypatch):
    clock = itertools.count(step=0.5)
    monkeypatch.setattr("sweeps.evaluate.prompt_file.time", SimpleNamespace(thread_time=lambda: next(clock)))
    (path := tmp_path / "p.txt").write_text("Sort it: {{ ticket }}")
    assert "does too much" in stepdial("check", tickets, "--prompt", path, status=2)
