"""Files that only their own framework can turn into a request. Each is refused by name, with the way in that works."""

import re
from pathlib import PurePath
from typing import Any

from stepdial.errors import BadInput

_RECORD = (
    "Record what your program sends with `stepdial record --to URL --out calls.jsonl -- COMMAND`, and then run "
    "`stepdial sweep calls.jsonl`."
)
_DSPY = "a saved DSPy program"
_BY_SUFFIX = {
    "Python source": ".py .ipynb",
    "source code": ".js .mjs .cjs .jsx .ts .tsx .go .java .kt .cs .rb .rs .php .swift .sh .baml",
    "a configuration file": ".toml .ini .cfg",
    _DSPY: ".pkl",
}
_BY_TEXT = {
    # Its YAML may have tags that only the harness can load.
    "a few-shot config of lm-eval-harness": r'(?m)^(?:doc_to_text|fewshot_config|num_fewshot):|"doc_to_text":',
    "a dotprompt file": r"""\{\{~?#?\s*(?:role\s+["']|media\s+url=)""",
    "a Handlebars or Mustache template": r"\{\{(?:#(?:each|if|unless|with) |[/>] ?\w+ ?\}\})",
    "a Semantic Kernel template": r"""(?m)^execution_settings:|(?:^|\A\s+)<message role=["']""",
    "Python source": r"""\A(?:\s*+(?:#|import |from \S+ import).*\n)*+\s*+[\w: ]+ = [\w.(\s]{0,60}(?:"{3}|'{3})""",
}
_BY_KEYS = {
    _DSPY: ({"demos", "signature"}, {"demos", "signature_instructions"}),
    "a few-shot config of LangChain": ({"example_prompt"}, {"example_prompt_path"}),
    "a saved LangChain object": ({"lc", "kwargs"},),
    "a promptfoo config": ({"prompts", "providers"}, {"prompts", "tests"}),
    "a few-shot config": ({"examples"}, {"few_shot"}, {"few_shots"}, {"fewshot"}, {"few_shot_examples"}),
}


def cannot_send(cause: str) -> BadInput:
    return BadInput(f"{cause}, so stepdial cannot tell what your code would send. {_RECORD}")


def refuse_by_text(name: str, text: str) -> None:
    suffix = PurePath(name).suffix.lower()
    kinds = [kind for kind, suffixes in _BY_SUFFIX.items() if suffix in suffixes.split()]
    if suffix == ".prompt" and text.lstrip().startswith("---"):
        kinds.append("a dotprompt file")
    _refuse(kinds or [kind for kind, pattern in _BY_TEXT.items() if re.search(pattern, text)])


def refuse_by_keys(data: dict[str, Any]) -> None:
    if isinstance(stored := data.get("prompt"), dict) and "id" in stored:
        raise BadInput(
            'Its "prompt" is the id of a prompt that is stored with the provider, and stepdial can neither read nor '
            'change that. Copy its text into "instructions" and "input", and take "prompt" out.'
        )
    # DSPy keeps each predictor under its name. In a request, what lies deeper is the user's own.
    is_a_request = "messages" in data or "input" in data
    levels = [data, *(value for value in data.values() if isinstance(value, dict) and not is_a_request)]
    _refuse([kind for kind, signs in _BY_KEYS.items() if any(sign <= {*keys} for sign in signs for keys in levels)])


def _refuse(kinds: list[str]) -> None:
    if kinds and kinds[0] == _DSPY:
        raise BadInput(
            f"It is {_DSPY}, whose request depends on your signature and adapter. Load it in Python, and give it to "
            f"`StepSweep`. Or start from its requests. {_RECORD}"
        )
    if kinds:
        raise cannot_send(f"It is {kinds[0]}")
