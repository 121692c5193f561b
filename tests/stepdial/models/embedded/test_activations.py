"""The activation measure, against whole sequences run through transformers one at a time."""

import json
import random

import numpy as np
import pytest
import torch
import transformers
from dspy.lm15 import Message, Request
from scipy import stats

from stepdial.errors import BadInput, ModelError
from stepdial.models.embedded import EmbeddedEngine
from stepdial.models.embedded.activations import (
    ACTIVATION_FUNCTIONS,
    THRESHOLD,
    WINDOW,
    measure_activations,
    supports_activations,
)
from stepdial.models.embedded.arithmetic import choose_arithmetic

pytestmark = pytest.mark.filterwarnings("ignore:.*quantized tensor")

# The layer whose output feeds the activation function, where it is not gate_proj. Phi-3's first half is its gate.
FEEDS = {"gpt2": "c_fc", "gpt_neox": "dense_h_to_4h", "phi": "fc1", "phi3": "gate_up_proj"}
SETTINGS = {
    "gemma2": {"sliding_window": 20, "attn_logit_softcapping": 0.2},
    "gemma3_text": {"sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]},
    "gpt2": {"n_inner": 128},
    "mistral": {"sliding_window": 20},
}


@pytest.fixture(scope="module")
def tiny(tiny):
    return lambda family="llama": tiny(family, **SETTINGS.get(family, {}))


def text(length, seed):
    """One token a character."""
    return "".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz0123456789", k=length))


def exchanges(demo_length, reply_lengths):
    demos = [Message.user(text(9, 0)), Message.assistant(text(demo_length, demo_length))]
    return [
        (Request(model="tiny", messages=(*demos, Message.user(text(7 + i, i)))), text(length, demo_length + i))
        for i, length in enumerate(reply_lengths)
    ]


SHORT, LONG = exchanges(30, [WINDOW, 40, 25]), exchanges(250, [30, 17, 70])


def measure(folder, short=SHORT, long=LONG, tick=lambda: None, precision="float", **options):
    return measure_activations(EmbeddedEngine(folder, precision=precision, **options), short, long, tick)


def plain_shares(folder, condition, raw=False):
    """Both measures, as questions x layers, with no shared prefix, no packing and no hook on the function."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(folder), model.config
    names = [getattr(config, name, None) for name in ("hidden_activation", "hidden_act", "activation_function")]
    function = transformers.activations.ACT2FN[next(filter(None, names))]
    seen, per_token, per_window = [], [], []
    hooks = [
        module.register_forward_hook(lambda module, inputs, output: seen.append(output[0, :, :128].clone()))
        for name, module in model.named_modules()
        if name.endswith("mlp." + FEEDS.get(config.model_type, "gate_proj"))
    ]
    for request, reply in condition:
        turns = [(message.role, message.parts[0].text) for message in request.messages]
        chat = "".join(f"[{role}]{content}\n" for role, content in turns) + "[assistant]"
        prompt = tokenizer.encode("\n\n".join(content for _, content in turns) if raw else chat)
        seen.clear()
        with torch.inference_mode():
            model(torch.tensor([prompt + tokenizer.encode(reply)]))
        active = (function(torch.stack(seen))[:, len(prompt) :] > THRESHOLD).numpy()
        windows = [active[:, start : start + WINDOW].any(1).mean(1) for start in range(len(reply) - WINDOW + 1)]
        per_token.append(active.mean((1, 2)))
        per_window.append(np.mean(windows, 0))
    for hook in hooks:
        hook.remove()
    return {"per_token": np.array(per_token), "equal_tokens": np.array(per_window)}


def assert_same_shares(result, short, long, tolerance=2e-4):
    for name in ("per_token", "equal_tokens"):
        assert 0 < short[name].mean() < 1
        assert result[name]["short"] == pytest.approx(short[name].mean(0), abs=tolerance)
        assert result[name]["long"] == pytest.approx(long[name].mean(0), abs=tolerance)


@pytest.mark.parametrize("family", sorted(ACTIVATION_FUNCTIONS))
def test_every_family_gives_the_shares_of_a_plain_computation(tiny, family):
    folder = tiny(family)
    assert supports_activations(EmbeddedEngine(folder)) is None
    result = measure(folder)
    assert (result["n"], result["layers"], result["neurons"]) == (3, 2, 128)
    assert_same_shares(result, plain_shares(folder, SHORT), plain_shares(folder, LONG))


def test_raw_text_is_read_without_the_chat_template(tiny):
    short, long = plain_shares(tiny(), SHORT, raw=True), plain_shares(tiny(), LONG, raw=True)
    assert_same_shares(measure(tiny(), raw_text=True), short, long)


def test_a_prompt_that_shares_all_its_tokens_with_another_is_counted_alike(tiny):
    short, long = [*SHORT, SHORT[1]], [*SHORT[::-1], (SHORT[1][0], text(20, 99))]
    assert_same_shares(measure(tiny(), short, long), plain_shares(tiny(), short), plain_shares(tiny(), long))


def test_the_engines_int8_is_used_and_stays_near_float(tiny):
    if choose_arithmetic("int8", "llama").format != "int8":
        pytest.skip("this torch has no int8 operator for this CPU")
    result = measure(tiny(), precision="int8")
    assert result != measure(tiny())
    assert_same_shares(result, plain_shares(tiny(), SHORT), plain_shares(tiny(), LONG), tolerance=0.01)


def test_the_result_is_plain_json_with_paired_intervals(tiny):
    result = measure(tiny())
    assert json.loads(json.dumps(result, allow_nan=False), parse_float=lambda x: round(float(x), 5)) == result
    assert result["tokens"] == {"short": 27.0, "long": 39.0}
    short, long = plain_shares(tiny(), SHORT), plain_shares(tiny(), LONG)
    for name in ("per_token", "equal_tokens"):
        found, before, after = result[name], short[name], long[name]
        assert found["difference"] == pytest.approx((after - before).mean(0), abs=2e-4)
        by_layer = np.transpose(stats.ttest_rel(after, before).confidence_interval())
        assert np.array(found["interval"]) == pytest.approx(by_layer, abs=2e-4)
        overall = stats.ttest_rel(after.mean(1), before.mean(1)).confidence_interval()
        assert found["overall"]["interval"] == pytest.approx(list(overall), abs=2e-4)
        assert found["overall"]["long"] == pytest.approx(after.mean(), abs=2e-4)


def test_demos_are_read_once_without_the_output_head(tiny, monkeypatch):
    from stepdial.models.embedded import loading

    events, load = [], loading.load_model

    def watched(*arguments):
        events.append("loaded")
        model = load(*arguments)
        model.get_input_embeddings().register_forward_hook(lambda _, inputs, out: events.append(inputs[0].numel()))
        model.get_output_embeddings().register_forward_hook(lambda *_: events.append("head"))
        return model

    monkeypatch.setattr(loading, "load_model", watched)
    monkeypatch.setattr(EmbeddedEngine, "close", lambda self: events.append("closed"))
    measure(tiny())
    assert events[:2] == ["closed", "loaded"] and "head" not in events
    assert 480 < sum(events[2:]) < 720


def test_a_reply_too_short_drops_its_question_from_both_sides(tiny):
    ticks, request = [], SHORT[2][0]
    short = [(request, ""), *SHORT[:2], SHORT[2], SHORT[2]]
    long = [LONG[2], *LONG[:2], (request, " " * 40), (request, text(WINDOW - 1, 0))]
    result = measure(tiny(), short, long, lambda: ticks.append(1))
    assert result == measure(tiny(), SHORT[:2], LONG[:2])
    assert (result["n"], len(ticks)) == (2, 10)


def test_a_reply_is_cut_at_the_end_of_the_context(tiny):
    result = measure(tiny("gpt2"), SHORT[:2], exchanges(900, [200, 200]))
    assert WINDOW < result["tokens"]["long"] < 1024 - 900


def test_a_tick_can_stop_the_work(tiny):
    def stop():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        measure(tiny(), tick=stop)


def test_unusable_replies_are_refused_before_the_model_loads(tiny, monkeypatch):
    monkeypatch.delattr("stepdial.models.embedded.loading.load_model")
    with pytest.raises(ModelError, match="1 of 3 questions got replies of 16 tokens"):
        measure(tiny(), exchanges(30, [3, 40, 0]))
    with pytest.raises(ModelError, match="0 of 0 questions"):
        measure(tiny(), [], [])
    with pytest.raises(BadInput, match="in pairs"):
        measure(tiny(), SHORT[:2])


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "mixtral", "num_local_experts": 8}, "mixture of experts"),
        ({"model_type": "qwen3_moe", "num_experts": 128}, "mixture of experts"),
        ({"model_type": "llama4", "text_config": {"num_local_experts": 16}}, "mixture of experts"),
        ({"model_type": "mamba"}, "type 'mamba'.*llama"),
    ],
)
def test_other_architectures_are_refused_from_the_config_alone(tmp_path, config, reason):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=reason) as raised:
        measure(str(tmp_path))
    assert supports_activations(EmbeddedEngine(str(tmp_path))) == str(raised.value)
