"""Upgrading what earlier releases stored, as it is read. No other module knows that there was an older form.

Two commits were released: 2e7343f, here called the first release, and 4d1a89c. Nothing here writes to the disk.
"""

import json
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepdial.digest import digest
from stepdial.redaction import redact_urls

# The version of the search, as `run.json` records it. Raise it when a stored plan or study can no longer be continued.
RULES = 4
# Where a run's files are kept once it is migrated. The run keeps its id, which `--fresh` may later file it under.
EARLIER = "earlier/{id}-before-upgrade"
EARLIER_PAPER = "earlier/before-upgrade"
NOTE = (
    "An earlier release of stepdial began this run. It is searched again by today's rules, with the replies that this "
    "machine's store has. New finalists answer the held-out questions anew. Its test is a further look at those, and "
    "so a stricter one, which may ship another prompt. The earlier result and its prompt are kept in {earlier}."
)
_MISSHAPEN = (OSError, ValueError, LookupError, TypeError, AttributeError)


def is_outdated(state: Mapping[str, Any]) -> bool:
    """Whether this `run.json` was written under other rules of the search."""
    return state.get("rules") != RULES


def upgraded_run(state: Mapping[str, Any], folder: Path, calls_in_store: int) -> dict[str, Any]:
    """An outdated `run.json` as that of a run which has yet to plan, and keeps its spending, questions and looks."""
    return {
        **state,
        "rules": RULES,
        "plans": [],
        # Today's test is a new look even if it has the digest of an old one.
        "looks": [f"{test} before the upgrade" for test in state["looks"]],
        "spent": state["spent"] if "spent" in state else _spending_of_the_result(folder, calls_in_store),
        "unscoped_holdout": True,
    }


def _spending_of_the_result(folder: Path, calls_in_store: int) -> dict[str, Any]:
    """The first release kept no copy of the account. Its result has one, which matters if this reply store has less."""
    with suppress(*_MISSHAPEN):
        spent = json.loads(_read(folder / "result.json"))["spent"]
        return {"earlier": spent} if spent["calls"] > calls_in_store else {}
    return {}


def outdated_paper_files(folder: Path) -> tuple[str, ...]:
    """The files of a paper folder that an earlier release wrote and no copy holds yet, with `result.json` last."""
    with suppress(*_MISSHAPEN):
        has_work = json.loads(_read(folder / "result.json"))["cells"]
        is_old = all(is_outdated(json.loads(_read(file))) for file in folder.glob("runs/*/run.json"))
        if has_work and is_old and not (folder / EARLIER_PAPER / "result.json").exists():
            return ("answers", "prompts", "figures", "report.html", ".written.json", "paper.json", "result.json")
    return ()


def upgrade(name: str, content: dict[str, Any]) -> None:
    """Bring the JSON file of this name up to date, in place. Its figures stay as they are."""
    # Validation comes next, and names the field that is damaged.
    with suppress(*_MISSHAPEN):
        if "experiment" in content:
            _upgrade_paper(content)
        elif name in ("result.json", "holdout.json"):
            for model in (content["model"], *content.get("more_models", ())):
                _mask_keys(model, "identity", "description")
                _mask_keys(model["client"], "base_url")
            if name == "result.json" and "claim" not in content:
                _upgrade_terms(content)
            if name == "result.json" and "goal" not in content:
                _upgrade_words(content)
            if name == "result.json" and "basis" not in content["recommendation"]:
                _upgrade_basis(content)


def is_a_plain_prompt_file(saved: Mapping[str, Any]) -> bool:
    """4d1a89c took any prompt file for a request or one text in Jinja, and measured it so."""
    return bool(saved.get("is_plain", True))


def _upgrade_paper(paper: dict[str, Any]) -> None:
    for cell in paper["cells"]:
        _mask_keys(cell["model"], "identity", "description")
    # The first release tied a finding to its experiments only by the paper's section.
    for finding in paper["findings"]:
        in_section = [each["name"] for each in paper["experiments"] if each["section"] == finding["section"]]
        finding.setdefault("experiments", in_section)


def _mask_keys(row: dict[str, Any], *names: str) -> None:
    """Both releases stored the path of an address whole, and a path may hold a key."""
    for name in filter(row.get, names):
        row[name] = masked(row[name])


def masked(text: str) -> str:
    """The text without the keys in its addresses."""
    return redact_urls(text, re.findall(r"https?://[^\s,]+", text))


def _upgrade_terms(result: dict[str, Any]) -> None:
    """Say what an older result left to be inferred: what it sought, what it measured and what its costs assume."""
    result["claim"] = "saving" if result.get("goal") == "cheapest" else "gain"
    if result["task"]["kind"] == "metric":
        result["measure"] = "score"
    if result.get("saving"):
        result.setdefault("cost_basis", "The cost above allows for this run’s cache hits, and the costs below do not.")


def _upgrade_basis(result: dict[str, Any]) -> None:
    """Before there were best bets, nothing but a proof replaced the baseline."""
    shipped = result["recommendation"]
    baseline = (result.get("saving") or {}).get("against", result["baseline"])
    shipped["basis"] = "unchanged" if shipped["name"] == baseline else "proven"


def _upgrade_words(result: dict[str, Any]) -> None:
    """Give the first release's prompts their titles, and drop those of its sentences that mislead."""
    for row in (*result["prompts"], *result["curve"]):
        row.setdefault("title", _title(row["name"], row["role"]))
    if result["verdict"] != "incomplete":
        # Its later sentences doubted the base demos for being cheaper than a winner that it had not proven, and all
        # of them spoke of held-out questions even where there were none.
        del result["recommendation"]["sentences"][1 if result["settings"]["held_out"] else 0 :]


def _title(name: str, role: str) -> str:
    if role == "reference":
        return f'the "{name}" prompt'
    length, _, rest = name.partition(" ")
    title = "the base demos" if length == "0" else f"{length} {'step' if length in ('+1', '-1') else 'steps'}"
    return f"{title} ({rest.replace(',', ', ')})" if rest else title


def was_left_untouched(file: Path, content: bytes, successor: bytes) -> bool:
    """Whether a file that no manifest lists is as the first release wrote it. That release kept no manifest.

    Its tables bear no mark, so they are never known. A page gives way only to a `successor` of its own kind.
    """
    with suppress(*_MISSHAPEN):
        if file.suffix in (".png", ".pdf"):
            return _is_a_figure(content)
        if file.suffix in (".html", ".htm"):
            return _is_a_page(file, content, successor)
        return file.name == ".drawn" or _is_of_a_prompt(file, content.decode())
    return False


def _is_a_figure(content: bytes) -> bool:
    # A PNG's signature and header: 1,200 pixels wide, then any height, then a palette of 8 bits.
    if content.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">I", 1200)):
        return content[24:26] == b"\x08\x03" and content[-8:-4] == b"IEND"
    marks = (b"/Producer (Matplotlib pdf backend", b"/MediaBox [ 0 0 288 ")
    return all(mark in content for mark in marks) and content.endswith(b"%%EOF\n") and b"Date (D:" not in content


def _is_a_page(page: Path, content: bytes, successor: bytes) -> bool:
    """A page was written within minutes of its result or figures. One that is newer has been saved again."""
    generator, beside = "stepdial comparison", list(page.with_name(f"{page.stem}-figures").glob("*.png"))
    if page.name == "report.html" and page.with_name("result.json").exists():
        generator, beside = "stepdial", [page.with_name("result.json"), *page.parent.glob("figures/.drawn")]
    is_newer = beside and all(page.stat().st_mtime > file.stat().st_mtime + 300 for file in beside)
    mark = f'<meta name="generator" content="{generator}">'.encode()
    return mark in content and mark in successor and content.endswith(b"</html>") and not is_newer


def _is_of_a_prompt(file: Path, text: str) -> bool:
    """Whether the file still says what the request does that its folder's `about.json` names."""
    about = json.loads(_read(file.with_name("about.json")))
    if file.name == "about.json":
        known = {"format", "date", "task", "model", "measured_on", "inputs", "recipe", "writer", "scores"}
        known |= {"recommended", "verdict", "text", "fingerprint"}
        return text == _as_written(about) and {"format", "fingerprint"} <= about.keys() <= known
    request = json.loads(_read(file.with_name("messages.json")))
    if digest(request) != about["fingerprint"]:
        return False
    turns = request.get("messages") or [{"role": "user", "content": request["prompt"]}]
    transcript = "\n\n".join(f"### {turn['role']}\n{turn['content']}" for turn in turns)
    if file.name == "program.json":
        return text == _as_written(program := json.loads(text)) and _could_send(program, request, transcript)
    in_full = turns[0]["content"] if about["text"] == "exact" else transcript
    return bool(text == {"prompt.txt": in_full, "messages.json": _as_written(request)}.get(file.name))


def _could_send(program: Mapping[str, Any], request: Mapping[str, Any], transcript: str) -> bool:
    """Whether one of the program's predictors has the request's settings, and no words that the request lacks."""
    sent = " ".join(transcript.split())
    for name, saved in program["metadata"]["stepdial"]["predictors"].items():
        state = program.get(name, program)
        texts = [state["signature"]["instructions"], *(value for demo in state["demos"] for value in demo.values())]
        worded = all(" ".join(text.split()) in sent for text in texts if isinstance(text, str))
        if worded and all(request.get(key, value) == value for key, value in saved["config"].items()):
            return True
    return False


def _as_written(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _read(file: Path) -> bytes:
    if file.is_symlink() or not file.is_file():
        raise OSError(f"{file} is not a plain file")
    return file.read_bytes()
