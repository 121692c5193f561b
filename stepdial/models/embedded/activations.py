"""The share of a model's MLP neurons that its replies engage, under short and under long demos."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from stepdial.errors import BadInput, ModelError
from stepdial.models.embedded.engine import EmbeddedEngine
from stepdial.models.embedded.prompts import IMPORTING, Prompter, turns_of

if TYPE_CHECKING:
    from dspy.lm15 import Request
    from numpy.typing import NDArray

# An activation function has a fixed scale, so one threshold serves every layer and both conditions. With zero, some
# layers of SmolLM2-135M and 360M have over 98% of their neurons active in a window; with this, none has 70%.
THRESHOLD = 0.5
WINDOW = 16
ACTIVE = (
    f"A neuron is active on a token when its activation function (the gate, in a gated MLP) outputs more than "
    f"{THRESHOLD}."
)
_FEWEST_QUESTIONS = 2

# Each family's name for the activation function of a layer's MLP. All have causal softmax attention.
ACTIVATION_FUNCTIONS = {
    **dict.fromkeys(("gemma", "gemma2", "gemma3_text", "granite", "llama", "mistral", "olmo2"), "mlp.act_fn"),
    **dict.fromkeys(("qwen2", "qwen3", "smollm3"), "mlp.act_fn"),
    **dict.fromkeys(("phi", "phi3"), "mlp.activation_fn"),
    **dict.fromkeys(("gpt2", "gpt_neox"), "mlp.act"),
}
_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")

Exchange = tuple["Request", str]
Tokens = tuple[list[int], list[int]]  # A prompt and its reply.


def supports_activations(engine: EmbeddedEngine) -> str | None:
    """None if the engine's model can be measured, and otherwise the reason. Reads only config.json."""
    source = engine.outline.source
    if source.family in ACTIVATION_FUNCTIONS:
        return None
    if any(source.text_settings.get(name) for name in _EXPERT_COUNTS):
        return (
            f"{engine.name} is a mixture of experts: its router fixes how many neurons a token can use. "
            "Name a dense model with --model."
        )
    return (
        f"{engine.name} is of the type '{source.family}', whose neurons cannot be counted. "
        f"Name a model of one of these types with --model: {', '.join(sorted(ACTIVATION_FUNCTIONS))}."
    )


def measure_activations(
    engine: EmbeddedEngine, short: Sequence[Exchange], long: Sequence[Exchange], tick: Callable[[], None]
) -> dict[str, Any]:
    """Each layer's share of active neurons, on one reply token and at least once in `WINDOW` of them in a row.

    Item i of `short` and of `long` is one question: the request sent and the reply written. A question is dropped if
    either reply has fewer than `WINDOW` tokens. `tick` is called once for every reply, dropped or not, and may raise.
    The engine is closed first, so that the model is in memory only once.
    """
    if len(short) != len(long):
        raise BadInput(f"There are {len(short)} replies to short demos and {len(long)} to long. Give them in pairs.")
    if reason := supports_activations(engine):
        raise ModelError(reason)
    outline = engine.outline
    tokens = [_tokenize(outline.prompter, exchange, raw=engine.raw_text) for exchange in (*short, *long)]
    pairs = zip(tokens[: len(short)], tokens[len(short) :], strict=True)
    kept = [pair for pair in pairs if all(len(reply) >= WINDOW for _, reply in pair)]
    if len(kept) < _FEWEST_QUESTIONS:
        raise ModelError(
            f"{len(kept)} of {len(short)} questions got replies of {WINDOW} tokens or more under both sets of demos, "
            f"and comparing activations takes at least {_FEWEST_QUESTIONS}. "
            "Ask more questions, or use demos that show their reasoning."
        )
    for _ in range(2 * (len(short) - len(kept))):
        tick()

    engine.close()
    with IMPORTING:
        import numpy as np

        from stepdial.models.embedded.loading import load_model
        from stepdial.models.embedded.neurons import count_active

    model, function = load_model(outline.source, outline.arithmetic), ACTIVATION_FUNCTIONS[outline.source.family]
    replies = [each for pair in kept for each in pair]
    counts = count_active(model, function, replies, threshold=THRESHOLD, window=WINDOW, tick=tick)
    lengths = np.array([len(reply) for _, reply in replies], dtype=float)
    return {
        "n": len(kept),
        "layers": counts.per_token.shape[1],
        "neurons": counts.neurons,
        "window": WINDOW,
        "active": ACTIVE,
        "tokens": {"short": _plain(lengths[::2].mean()), "long": _plain(lengths[1::2].mean())},
        "per_token": _by_layer(counts.per_token[::2], counts.per_token[1::2]),
        "equal_tokens": _by_layer(counts.per_window[::2], counts.per_window[1::2]),
    }


def _tokenize(prompter: Prompter, exchange: Exchange, *, raw: bool) -> Tokens:
    request, text = exchange
    prefix, question = prompter.split(turns_of(request), raw=raw)
    prompt = [*prefix, *question]
    # Text can take more tokens to read than it took to write, and so overrun the context.
    return prompt, prompter.encode_reply(text)[: max(prompter.window - len(prompt), 0)] if text.strip() else []


def _by_layer(short: "NDArray[Any]", long: "NDArray[Any]") -> dict[str, Any]:
    """Both are questions x layers. Layers are averaged within a question, since they are not independent."""
    return {**_paired(short, long), "overall": _paired(short.mean(1), long.mean(1))}


def _paired(short: "NDArray[Any]", long: "NDArray[Any]") -> dict[str, Any]:
    """Means over questions, with Student's 95% interval for the difference."""
    import numpy as np
    from scipy.special import stdtrit

    differences, count = long - short, len(short)
    mean = differences.mean(0)
    reach = stdtrit(count - 1, 0.975) * differences.std(0, ddof=1) / math.sqrt(count)
    return {
        "short": _plain(short.mean(0)),
        "long": _plain(long.mean(0)),
        "difference": _plain(mean),
        "interval": _plain(np.stack([mean - reach, mean + reach], -1).clip(-1, 1)),
    }


def _plain(numbers: Any) -> Any:
    return (numbers.round(5) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
