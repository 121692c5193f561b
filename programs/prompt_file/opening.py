"""What `--prompt` may name: a prompt file, a folder that stepdial wrote, or a run that has one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from programs.prompt_file.program import PromptFileProgram, prompt_file_in
from programs.prompt_folder import ABOUT
from programs.slots import last_text, pieces, with_last_text
from stepdial.errors import BadInput
from stepdial.files import as_json, inside
from stepdial.text.objects import with_strings


@dataclass(frozen=True)
class OpenedPrompt:
    """`model` is the one that it names. `saved` says how replies were read, where an earlier sweep shipped the file."""

    file: PromptFile
    model: str | None
    saved: PromptFileProgram | None = None


def open_prompt(path: Path, encoding: str | None = None) -> OpenedPrompt:
    path = path.expanduser()
    if not path.is_dir():
        file = PromptFile.read(path, encoding)
        return OpenedPrompt(file, file.model)
    folder = next((each for each in (path, path / "prompt") if (each / ABOUT).is_file()), None)
    if folder is None:
        raise BadInput(f"{path} is a folder with no {ABOUT}. Name a prompt file, or a folder that stepdial wrote.")
    if folder != path:
        inside(path, folder.name)
    try:
        about, state = _json_in(folder / ABOUT), folder / "program.json"
        if state.is_file() and (saved := prompt_file_in(_json_in(state), folder)):
            saved.file.check()
            return OpenedPrompt(saved.file, about["model"], saved)
        return OpenedPrompt(_as_template(_json_in(folder / "messages.json"), about["inputs"]), about["model"])
    except BadInput:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"The prompt in {folder} is damaged or not complete. Export it again.") from error


def _as_template(request: dict[str, Any], inputs: list[str]) -> PromptFile:
    if not inputs:
        raise BadInput("This program's adapter reshapes its inputs, so its request cannot be filled in from a sheet.")
    parts = pieces(last_text(request), inputs)
    parts[::2], parts[1::2] = map(escaped, parts[::2]), [f"{{{{ {name} }}}}" for name in parts[1::2]]
    if "messages" in request:
        request = request | {"messages": with_strings(request["messages"], escaped)}
    file = PromptFile("request.json", as_json(with_last_text(request, "".join(parts))), is_plain=True)
    file.check()
    return file


def _json_in(file: Path) -> Any:
    return json.loads(inside(file.parent, file.name).read_bytes())
