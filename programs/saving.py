"""Saving a prompt as a folder, and loading it back as a program."""

import json
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import dspy

from programs.auto_cot import AutoCoT
from programs.few_shot import FewShotCoT, ManualCoT
from programs.prompt_file.program import PromptFileProgram, prompt_file_in
from programs.prompt_folder import ABOUT, FORMAT, check_saved_settings, is_a_runs_prompt, prompt_files
from programs.rehearsal import dry_run, slot_names, unsent_request
from programs.zero_shot import MustThinkMoreSteps, ZeroShot, ZeroShotCoT
from stepdial.errors import BadInput
from stepdial.files import DAMAGE, OutputFolder, inside
from stepdial.models.dspy_compat import get_dependency_versions
from stepdial.models.limits import as_measured
from stepdial.models.thinking import EXTRA
from strategies.binding import find_predictor, make_reasoning_plain

# A predictor's config may also hold a key or an address. Neither is saved, and neither is taken from a file.
DECODING = frozenset(
    {"max_tokens", "max_completion_tokens", "temperature", "top_p", "top_k", "min_p", "stop", "seed", "n"}
    | {"presence_penalty", "frequency_penalty", "repetition_penalty", "logit_bias", "rollout_id"}
    | {"reasoning_effort", "reasoning", "thinking", "verbosity", "extra_body"}
)
_OUR_PROGRAMS = {
    each.__name__: each for each in (FewShotCoT, ManualCoT, AutoCoT, ZeroShot, ZeroShotCoT, MustThinkMoreSteps)
}


def export(
    program: dspy.Module,
    folder: str | Path,
    *,
    predictor: str | None = None,
    reasoning_field: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the program's prompt as `prompt.txt`, `messages.json` and `program.json`. No model is called or saved.

    Unless `overwrite`, a file there that stepdial did not write, or that was edited since, raises `BadInput`.
    """
    folder = Path(folder)
    if is_a_runs_prompt(folder):
        raise BadInput(f"{folder} holds the prompt that its run recommends. Export to another folder.")
    target, _ = find_predictor(program, predictor, reasoning_field)
    calling, lm = dry_run(program, predictor, reasoning_field), target.lm or dspy.settings.lm
    request = unsent_request(target, calling, lm)
    about = {"date": date.today().isoformat(), "model": lm and lm.model, "inputs": slot_names(target, calling, lm)}
    OutputFolder(folder, manifest=ABOUT).write(
        prompt_files(request, program_state(program), about),
        "replace" if overwrite else "refuse",
        "Export to another folder, or pass overwrite=True.",
    )
    return folder


def load(folder: str | Path, *, into: dspy.Module | None = None) -> Any:
    """The program saved by `export`, or the one that a run folder recommends. It runs under the configured LM.

    No code is saved, so a program of your own needs a fresh one of its class as `into`; a filled copy is returned.
    """
    given = Path(folder)
    places = (given, given / "program.json", given / "prompt/program.json")
    if (file := next(filter(Path.is_file, places), None)) is None:
        raise BadInput(f"{given} has no program.json. Name a run folder, or a folder that export wrote.")
    if file != given:
        inside(given, file.relative_to(given))
    try:
        return _program_from(json.loads(file.read_text(encoding="utf-8")), file, into)
    except BadInput:
        raise
    except DAMAGE as error:
        raise BadInput(f"{file} is not a program that stepdial saved, or is damaged. Export it again.") from error


def program_state(program: dspy.Module) -> dict[str, Any]:
    """What DSPy's own `save` writes, with no LM (and so no key or URL), plus what `save` would lose."""
    copy = program.deepcopy()
    predictors = {}
    for name, predictor in copy.named_predictors():
        predictor.lm, predictor.traces, predictor.train = None, [], []
        texts = [name for name, field in predictor.signature.output_fields.items() if field.annotation is str]
        predictors[name] = {"config": _decoding(as_measured(predictor.config)), "text_fields": texts}
    ours: dict[str, Any] = {"format": FORMAT, "class": type(program).__name__, "predictors": predictors}
    if type(program) in _OUR_PROGRAMS.values():
        ours["options"] = {"kind": program.kind, "layout": program.layout, "cue": program.cue, "labels": program.labels}
        ours["options"] |= {"marks_demos": True} if program.marks_demos else {}
    if isinstance(program, PromptFileProgram):
        ours["prompt_file"] = program.saved_form() | {"overrides": as_measured(program.overrides)}
    state = copy.dump_state()
    state["metadata"] = {"dependency_versions": get_dependency_versions(), "stepdial": ours}
    return dict(json.loads(json.dumps(state, default=str)))


def _program_from(state: Mapping[str, Any], file: Path, into: dspy.Module | None) -> dspy.Module:
    ours = state["metadata"]["stepdial"]
    if ours["format"] > FORMAT:
        raise BadInput(f"{file} has format {ours['format']}, from a newer stepdial. Upgrade to open it.")
    if from_a_file := prompt_file_in(state, file.parent):
        check_saved_settings(from_a_file.settings, file.parent)
        return from_a_file
    if into is None and "options" not in ours:
        raise BadInput(
            f"{file} holds the state of your own {ours['class']}, and no code. Build a fresh one and pass it: "
            "load(folder, into=program)."
        )
    if into is None:
        options = ours["options"]
        program = _OUR_PROGRAMS[ours["class"]](kind=options["kind"], layout=options["layout"], labels=options["labels"])
        program.cue, program.marks_demos = options["cue"], bool(options.get("marks_demos"))
    else:
        program = into.deepcopy()
    predictors = dict(program.named_predictors())
    if predictors.keys() != ours["predictors"].keys():
        raise BadInput(
            f"{file} has the predictors {', '.join(ours['predictors'])} of a {ours['class']}, and this program has "
            f"{', '.join(predictors) or 'none'}. Pass a program of the class that was saved."
        )
    for name, predictor in predictors.items():
        check_saved_settings({EXTRA: ours["predictors"][name]["config"].get(EXTRA)}, file.parent)
        _restore(predictor, state if predictor is program else state[name], ours["predictors"][name])
    return program


def _restore(predictor: dspy.Predict, saved: Mapping[str, Any], extra: Mapping[str, Any]) -> None:
    """Load a predictor's demos, signature and decoding. `load_state` would set any attribute that the file names."""
    for name in predictor.signature.output_fields.keys() & extra["text_fields"]:
        make_reasoning_plain(predictor, name)
    lm = predictor.lm
    predictor.load_state(
        {name: saved[name] for name in ("demos", "signature", "fields") if name in saved} | {"lm": None}
    )
    predictor.lm = lm
    predictor.update_config(**_decoding(extra["config"]))


def _decoding(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name in DECODING}
