"""`--config`: a TOML file of flags. Each value is turned into its flag's own text, and so is checked as the flag is."""

import difflib
import json
import os
import tomllib
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from stepdial.errors import BadInput
from sweeps.cli import flags

_SWEEPS_KEYS = {name.replace("_", "-") for name in flags.SWEEP} | {"no-references", "labels"}
# Each of these takes a list with commas between its items.
_LISTS = {"steps", "strategies", "own_demos", "styles", "shots", "hints", "compare", "thinking", "reasoning_effort"}
# Flags that are also ordinary keys in the body of a request.
_ALSO_IN_A_BODY = {"seed", "temperature", "thinking", "reasoning-effort", "timeout", "max-tokens", "model"}


def read_config(file: Path, options: Iterable[Any], overridden: Container[str]) -> dict[str, Any]:
    """Read the file as a command's defaults. Keys that only `sweep` has are skipped, so one file serves all."""
    by_key = {flag[2:]: each for each in options for flag in (*each.opts, *each.secondary_opts) if flag[:2] == "--"}
    defaults: dict[str, Any] = {}
    for written, value in _parsed(file).items():
        key = _key(written)
        if key == "config" or key not in {*by_key, *_SWEEPS_KEYS}:
            raise BadInput(f"{file}: `{written}` is no setting. {_hint(key, value, {*by_key, *_SWEEPS_KEYS})}")
        if (option := by_key.get(key)) is None or option.name in overridden:
            continue
        if option.name in defaults:
            raise BadInput(f"{file}: `{written}` sets {option.opts[0]} a second time. Keep one of the two.")
        try:
            defaults[option.name] = _as_flag(value, option, f"--{key}", file.parent)
        except BadInput as error:
            raise BadInput(f"{file}: `{written}` {error}") from None
    return defaults


def _parsed(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"Cannot read --config {file}: {error.strerror}. Name a TOML file.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f'{file} is not TOML: {error}. Write each setting once, as max-cost = 2 or steps = "0..4". Text goes in '
            "quotes, and in single quotes if it has a backslash."
        ) from None


def _key(written: str) -> str:
    return written.lstrip("-").replace("_", "-").lower()


def _hint(key: str, value: Any, known: set[str]) -> str:
    if key in ("source", "config"):
        return f"Give the {key} on the command line."
    if key.endswith(("key", "password", "secret")):
        return "Remove it: a key belongs in an environment variable, such as OPENAI_API_KEY."
    nearest = difflib.get_close_matches(key, known - {"config"}, n=1)
    if isinstance(value, dict) and nearest != ["extra-body"]:
        return "Write the settings at the top of the file, with no [heading] above them."
    return f"Did you mean `{nearest[0]}`?" if nearest else "The keys are the flags in --help, without their dashes."


def _as_flag(value: Any, option: Any, flag: str, folder: Path) -> bool | str | list[str]:
    """Convert a TOML value to what its flag would give. An error's message is to follow the key's name."""
    name, items = option.name, value if isinstance(value, list) else [value]
    if option.is_flag:
        if not isinstance(value, bool):
            raise BadInput("is a switch. Write true or false, without quotes.")
        return value == (flag in option.opts)
    if name == "extra_body" and isinstance(value, dict):
        return _body(value)
    if not items:
        if name in ("own_demos", "styles", "shots", "hints"):
            return "none"
        raise BadInput("is an empty list. Give it a value, or remove it.")
    if name == "price":
        # A price is itself a list of numbers, and there is one for each model.
        prices = items if isinstance(items[0], str | list) else [items]
        texts = [",".join(map(_text, price)) if isinstance(price, list) else _text(price) for price in prices]
    elif name in _LISTS:
        texts = [",".join(_from(folder, name, part) for item in items for part in flags.listed(_text(item)))]
    else:
        texts = [_from(folder, name, _text(item)) for item in items]
    if len(texts) > 1 and not option.multiple:
        raise BadInput(f"has {len(texts)} values, and this command takes one. Keep one, or pass {flag}.")
    return texts if option.multiple else texts[0]


def _text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        raise BadInput("takes a number or text in quotes, as its flag does in --help. Give one, or remove it.")
    return str(value)


def _body(table: dict[str, Any]) -> str:
    # TOML puts every line after [extra-body] in that table, where a cap would be sent and not kept.
    if strays := [key for key in table if _key(key) in _SWEEPS_KEYS - _ALSO_IN_A_BODY]:
        raise BadInput(
            f"holds the setting `{strays[0]}`. Move that above [extra-body]. To send it to the server, write the body "
            "as JSON in single quotes."
        )
    return json.dumps(table, default=str)


def _from(folder: Path, name: str, text: str) -> str:
    """Resolve a relative path in a setting against the config file's folder."""
    is_file = name in ("prompt", "out") or (name == "demos" and text not in ("manual", "auto"))
    is_code = name in ("scorer", "strategies", "styles", "compare") and ".py:" in text
    if is_file or is_code:
        return str(folder / os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises on an unknown ~name
    before, hf, model = text.partition("hf/")
    if name in ("model", "writer", "scorer") and before in ("", "judge:") and hf and (folder / model).is_dir():
        return f"{before}hf/{folder / model}"
    return text
