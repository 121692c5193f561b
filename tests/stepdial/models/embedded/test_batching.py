"""The generation core, on tokens."""

import random
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM

from stepdial.models.embedded import budget, pages, prefixes
from stepdial.models.embedded.arithmetic import INT8_FAMILIES, PLAIN_ATTENTION, Arithmetic
from stepdial.models.embedded.batcher import SharedPrefixBatcher
from stepdial.models.embedded.int8 import InputScaler, Int8Linear, int8_works
from stepdial.models.embedded.job import Job
from stepdial.models.embedded.loading import load_batcher, load_model
from stepdial.models.embedded.pages import Pages, Shape
from stepdial.models.embedded.passes import Passes, Sequence
from stepdial.models.embedded.plain import PlainBatcher
from stepdial.models.embedded.source import locate
from tests.stepdial.models.embedded.tiny import finish, generated

FLOAT, INT8 = Arithmetic("cpu", "float32"), Arithmetic("cpu", "int8")
GRANITE = {"embedding_multiplier": 3.0, "residual_multiplier": 0.4, "attention_multiplier": 0.1, "logits_scaling": 8.0}
needs_int8 = pytest.mark.skipif(not int8_works(), reason="this torch has no int8 operator for this CPU")
pytestmark = pytest.mark.filterwarnings("ignore:.*quantized tensor")


def tokens(count, seed):
    return random.Random(seed).choices(range(1, 100), k=count)


def make_jobs(count, max_tokens=12, prefix_lengths=(300, 0, 41), **settings):
    """Prefixes of several chunks, of none and of one, and questions that end on either side of a page's edge."""
    shared = [tuple(tokens(length, seed=length)) for length in prefix_lengths]
    return [
        Job(shared[i % len(shared)], tokens((60, 1, 70, 64, 9)[i % 5], i), max_tokens - i % 3, str, **settings)
        for i in range(count)
    ]


def batcher_for(folder, arithmetic, cache_bytes=10**9):
    return SharedPrefixBatcher(load_model(locate(folder), arithmetic), arithmetic, 1024, cache_bytes, lambda: None)


def assert_same_as_generate(folder, batcher, jobs):
    model = AutoModelForCausalLM.from_pretrained(folder)
    model.generation_config.eos_token_id = None
    expected = [generated(model, [*job.prefix, *job.question], job.max_tokens) for job in jobs]
    assert finish(batcher, jobs)[0] == expected


@pytest.mark.parametrize("family", sorted(PLAIN_ATTENTION))
def test_float_gives_the_tokens_of_generate(tiny, family):
    batcher = load_batcher(locate(tiny(family)), FLOAT, 1024, lambda: None)
    assert isinstance(batcher, SharedPrefixBatcher)
    assert_same_as_generate(tiny(family), batcher, make_jobs(5))


@pytest.mark.parametrize(("family", "settings"), [("gpt2", {}), ("mistral", {"sliding_window": 16}), ("gemma2", {})])
def test_other_attention_takes_the_plain_path_and_gives_the_tokens_of_generate(tiny, family, settings):
    batcher = load_batcher(locate(tiny(family, **settings)), FLOAT, 1024, lambda: None)
    assert isinstance(batcher, PlainBatcher)
    assert_same_as_generate(tiny(family, **settings), batcher, make_jobs(5))


def test_the_plain_path_never_runs_a_row_past_the_window(tiny):
    jobs = [Job((), tokens(1020, 0), 4, str), Job((), tokens(5, 1), 20, str)]
    assert_same_as_generate(tiny("gpt2"), load_batcher(locate(tiny("gpt2")), FLOAT, 1024, lambda: None), jobs)


def test_right_guesses_save_passes_and_change_nothing(tiny):
    folder = tiny(initializer_range=0.02)  # So weak a model soon repeats itself.
    jobs = make_jobs(1, max_tokens=80)
    assert finish(batcher_for(folder, FLOAT), jobs)[1] < 60
    assert_same_as_generate(folder, batcher_for(folder, FLOAT), make_jobs(1, max_tokens=80))


@pytest.mark.parametrize("arithmetic", [FLOAT, pytest.param(INT8, marks=needs_int8)])
@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.8, "seed": 3}])
def test_a_reply_does_not_depend_on_its_neighbours(tiny, arithmetic, sampling):
    batcher = batcher_for(tiny(), arithmetic)
    together, _ = finish(batcher, make_jobs(40, **sampling))
    alone = [finish(batcher, [job])[0][0] for job in make_jobs(40, **sampling)[::13]]
    assert alone == together[::13]


@needs_int8
@pytest.mark.parametrize("spill", [True, False])
def test_scarce_memory_changes_no_reply(tiny, monkeypatch, spill):
    if not spill:
        monkeypatch.setattr(prefixes, "_DISK_BYTES", 0)
    scarce = batcher_for(tiny(), INT8, cache_bytes=170_000)  # One prefix, and four pages.
    expected, _ = finish(batcher_for(tiny(), INT8), make_jobs(6, 8, (200, 201, 202)))
    jobs = make_jobs(6, 8, (200, 201, 202))
    assert finish(scarce, jobs)[0] == expected
    assert [job.reused_tokens for job in jobs] == [0, 0, 0, *((200, 201, 202) if spill else (0, 0, 0))]


@needs_int8
def test_replies_that_outgrow_the_pages_wait_and_end(tiny):
    expected, roomy_passes = finish(batcher_for(tiny(), INT8), make_jobs(3, 70, (0,)))
    written, passes = finish(batcher_for(tiny(), INT8, cache_bytes=90_000), make_jobs(3, 70, (0,)))
    assert written == expected
    assert passes > roomy_passes


@pytest.mark.parametrize("can_reserve", [True, False])
def test_prefixes_and_pages_keep_to_one_budget_and_many_replies_go_on(tiny, monkeypatch, can_reserve):
    if not can_reserve:  # As on a GPU.
        for module in (budget, pages):
            monkeypatch.setattr(module, "can_reserve", lambda device: False)

    def in_blocks():
        return sorted(make_jobs(18, 40, (300, 301, 302)), key=lambda job: job.prefix)

    batcher, jobs, limit, passes = batcher_for(tiny(), FLOAT, cache_bytes=900_000), in_blocks(), 900_000, 0
    while unfinished := [job for job in jobs if not job.done]:
        batcher.advance(unfinished)
        passes += 1
        held = batcher._passes.pages
        # The oldest reply never waits, so its pages may come on top.
        assert batcher._prefixes.size_with([]) + (held.held - 2) * held.shape.page_bytes <= limit
    assert passes < 18 * 40 / 3
    assert [job.written for job in jobs] == finish(batcher_for(tiny(), FLOAT), in_blocks())[0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reserves pages")
def test_released_pages_are_emptied_and_those_in_use_are_not():
    store = Pages(Shape(2, 2, 2, 64, torch.float16, "cpu"), reserve=4)
    taken = [store.take() for _ in range(4)]
    for table in store.keys + store.values:
        table.fill_(1)
    store.give_back([taken[0], taken[2]])
    store.release()
    assert store.held == 2
    assert all(table.flatten(1).mean(1).tolist() == [0, 1, 0, 1] for table in store.keys + store.values)
    assert [store.take() for _ in range(3)] == [0, 2, 4]
    assert store.keys[0][3].all()


def test_only_a_long_repeat_is_guessed_unasked():
    job = Job((1, 2, 3), [4], 200, str, written=[7, 8, 9] * 2)
    assert (job.guess(0), job.guess(4)) == ([], [7, 8, 9, 7])
    job.written += [7, 8, 9] * 40
    assert job.guess(0) == [7, 8, 9] * 8
    job.written += [7, 8, 9] * 24
    assert job.guess(0) == [7]  # No guess runs past the limit.


def test_replies_that_loop_take_few_passes_even_in_a_large_batch(tiny, monkeypatch):
    monkeypatch.setattr(Job, "choose", lambda job, logits, likeliest: 1 + len(job.written) % 3)
    written, passes = finish(batcher_for(tiny(), FLOAT), [Job((), [9], 150, str) for _ in range(17)])
    assert written == [[1, 2, 3] * 50] * 17
    assert passes < 60


@needs_int8
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {}),
        ("llama", {"attention_bias": True}),
        ("mistral", {}),
        ("qwen2", {}),
        ("smollm3", {"no_rope_layers": [1, 0]}),
        ("smollm3", {"no_rope_layers": [0, 1]}),
        ("granite", GRANITE),
        ("granite", GRANITE | {"attention_bias": True, "tie_word_embeddings": True}),
    ],
)
@torch.inference_mode()
def test_the_lean_pass_gives_the_logits_of_the_models_own_layers(tiny, family, settings):
    model, prompt = load_model(locate(tiny(family, **settings)), INT8), tokens(50, 0)
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.uniform_(0.5, 1.5)
    for layer in model.modules():
        if isinstance(layer, Int8Linear) and layer._bias is not None:
            layer._bias.normal_()
    expected = model(torch.tensor([prompt])).logits[0, -2:]
    passes, prefix = Passes(model, INT8, lambda: None), torch.empty(2, 2, 2, 30, 16)
    model.forward = None  # So that no pass can go through transformers.
    passes.read_prefix(tuple(prompt[:30]), prefix)
    sequence = Sequence(prefix)
    first = passes.run([], [(sequence, prompt[30:-1])])
    sequence.length = 19
    logits = torch.cat([first, passes.run([(sequence, prompt[-1:])], [])])
    assert (logits - expected).norm() / expected.norm() < 0.06


@needs_int8
@pytest.mark.parametrize("family", sorted(INT8_FAMILIES))
def test_int8_logits_are_close_to_float(tiny, family):
    prompt, source = torch.tensor([tokens(40, 0)]), locate(tiny(family))
    exact, rounded = (load_model(source, arithmetic)(prompt).logits for arithmetic in (FLOAT, INT8))
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.15


@needs_int8
def test_int8_survives_an_outlier_in_both_weights_and_inputs():
    torch.manual_seed(0)
    weight, inputs, bias = torch.randn(32, 256), torch.randn(5, 256), torch.randn(32)
    weight[:, 0], inputs[:, 0] = 300, 300  # Rotated, these fill a block with the largest bytes.
    assert torch.allclose(Int8Linear(weight, bias, InputScaler())(inputs), inputs @ weight.T + bias, rtol=0.02)


@needs_int8
@torch.inference_mode()
def test_int8_logits_are_the_same_to_the_bit_in_any_batch(tiny):
    folder = tiny(hidden_size=256, head_dim=64, intermediate_size=576)
    passes = Passes(load_model(locate(folder), INT8), INT8, lambda: None)
    prefix = torch.empty(2, 2, 2, 300, 64)
    passes.read_prefix(tuple(tokens(300, 0)), prefix)

    def logits(neighbours):
        feeds = [(Sequence(prefix), tokens(70 - seed, seed)) for seed in range(neighbours, -1, -1)]
        first = passes.run([], feeds)[-1]
        for sequence, question in feeds:
            sequence.length = len(question)
        return torch.stack([first, passes.run([(sequence, [7]) for sequence, _ in feeds], [])[-1]])

    assert all(torch.equal(logits(neighbours), logits(0)) for neighbours in (1, 2, 6, 16, 32))


def test_sampling_follows_temperature_top_k_and_top_p():
    logits = torch.tensor([0.1, 0.6, 0.3]).log()

    def shares(**settings):
        job = Job((), [1], 1, str, seed=0, **settings)
        drawn = [job.choose(logits, 1) for _ in range(1000)]
        return [drawn.count(token) / 1000 for token in range(3)]

    assert shares(temperature=1) == pytest.approx([0.1, 0.6, 0.3], abs=0.05)
    assert shares(temperature=0.5) == pytest.approx([0.02, 0.78, 0.2], abs=0.05)
    assert shares(temperature=1, top_k=1) == [0, 1, 0]
    assert shares(temperature=1, top_p=0.8) == pytest.approx([0, 0.67, 0.33], abs=0.05)


def test_a_draw_picks_the_token_that_a_stable_sort_puts_there():
    logits = torch.randn(300, generator=torch.Generator().manual_seed(0)).round()  # Full of ties.
    scores, order = logits.double().sort(descending=True, stable=True)
    cumulative = (scores / 0.7).softmax(0).cumsum(0)
    job, twin = (Job((), [1], 1, str, temperature=0.7, seed=0) for _ in range(2))
    expected = [int(order[(cumulative < twin._random.random() * cumulative[-1]).sum()]) for _ in range(200)]
    assert [job.choose(logits, 0) for _ in range(200)] == expected
