"""The engine as DSPy and a sweep use it."""

import copy
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from unittest.mock import Mock

import dspy
import huggingface_hub
import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from programs.prompt_file.file import PromptFile
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import ProseFormat
from stepdial.errors import BadInput, ModelError
from stepdial.models.embedded import DEFAULT_MODEL, memory
from stepdial.models.embedded import engine as engine_module
from stepdial.models.embedded.job import Job
from stepdial.models.embedded.prompts import Prompter
from stepdial.models.embedded.source import Source, locate
from stepdial.models.failures import Aborted, PromptTooLong
from tests.stepdial.models.embedded.tiny import DEMO, TEMPLATE, generated, request

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_real_model_in_float_replies_as_generate_does(start):
    engine, folder = start(SMALL_MODEL, precision="float"), locate(SMALL_MODEL).folder
    questions = ["Bo has 7 cups and breaks 2. How many now?", "What is the capital of France?"]
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(engine.complete, [request(q, system="Be brief.", max_tokens=20) for q in questions]))
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(folder, dtype="float32"),
        AutoTokenizer.from_pretrained(folder),
    )
    for question, reply in zip(questions, replies, strict=True):
        turns = [{"role": role, "content": text} for role, text in [("system", "Be brief."), *DEMO, ("user", question)]]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
        expected = generated(model, prompt, 20)
        assert reply.text == tokenizer.decode(expected, skip_special_tokens=True)
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (len(prompt), len(expected))
        assert reply.finish_reason == ("stop" if expected[-1] == tokenizer.eos_token_id else "length")
    assert "stop" in [reply.finish_reason for reply in replies]


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_reply_ends_at_the_limit_or_before_the_first_stop_string(start, tiny, family):
    engine = start(tiny(family))
    whole = engine.complete(request())
    assert (whole.finish_reason, whole.usage.output_tokens) == ("length", 10)
    stop = whole.text[4:6]
    cut = engine.complete(request(stop=("never said", stop)))
    assert (cut.finish_reason, cut.text or "") == ("stop", whole.text.partition(stop)[0])
    assert cut.usage.output_tokens <= 6
    assert not engine.complete(request(stop=(whole.text[0],))).text


def test_a_prefix_is_read_once(start, tiny):
    engine = start(tiny())
    reused = [engine.complete(request(question)).usage.cache_read_tokens for question in ("One?", "Two?")]
    shared = "".join(f"[{role}]{text}\n" for role, text in DEMO) + "[user]"
    assert reused == [0, engine.count_tokens(shared) - 1]


@pytest.mark.parametrize(("raw", "opening"), [(False, "[user]"), (True, "")])
def test_a_prompt_files_text_before_its_question_is_read_once(start, tiny, monkeypatch, raw, opening):
    engine, shared, reused = start(tiny(), raw_text=raw), "Ask: Two?\nIt is 2\n\nAsk: ", []
    complete = engine.complete

    def counted(asked):
        reused.append((reply := complete(asked)).usage.cache_read_tokens)
        return reply

    monkeypatch.setattr(engine, "complete", counted)
    program = PromptFileProgram(PromptFile("p.txt", shared + "{{ question }}\n\nThink."), ProseFormat())
    with dspy.context(lm=dspy.LM("local/tiny", engine=engine, cache=False, max_tokens=2)):
        for question in ("One?", "Three?"):
            program(question=question)
    assert reused == [0, engine.count_tokens(opening + shared) - 1]


def test_raw_text_is_the_exact_prompt_even_where_tokens_merge_across_the_boundary(start, tiny):
    text = "Q: One?\nA: It is 1.\n\nQ: Two?\nA:"
    prompter = Prompter(locate(tiny()))
    prefix, question = prompter.split([{"role": "user", "content": text}], raw=True)
    assert [*prefix, *question] == AutoTokenizer.from_pretrained(tiny()).encode(text)
    assert prompter.decode(list(prefix)) == "Q: One?\nA: It is 1"

    asked, forced, chat = start(tiny(), raw_text=True), start(tiny(template=None)), start(tiny())
    assert (asked.has_chat_template, forced.has_chat_template) == (True, False)
    assert asked.complete(request(text, demo=[])).text == forced.complete(request(text, demo=[])).text
    assert asked.identity != chat.identity


def test_a_template_without_a_system_role_gets_the_instruction_in_the_first_turn(start, tiny):
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    engine = start(tiny(template=refusal + TEMPLATE))
    reply = engine.complete(request("Why?", demo=[], system="Be brief."))
    assert reply.text == engine.complete(request("Be brief.\n\nWhy?", demo=[])).text


def rendered(folder, *turns):
    prompter = Prompter(locate(folder))
    prefix, question = prompter.split([{"role": role, "content": text} for role, text in turns], raw=False)
    return prompter.decode([*prefix, *question])


@pytest.mark.parametrize("system", [[], [("system", "Be brief.")]])
def test_a_template_sees_a_fixed_date_and_thinking_switched_off(tiny, system):
    header = "{{ strftime_now('%d %B %Y, %H:%M') }} {{ '/no_think' if enable_thinking is false else '/think' }}"
    prompt = rendered(tiny(template=header + TEMPLATE), *system, ("user", "Why?"))
    assert prompt.startswith("15 October 2025, 12:00 /no_think[")


@pytest.mark.parametrize("opening", ["", "\n", "  {% if true %}Hi{% endif %}", " Hi", "{# A comment. #}\n"])
def test_a_template_with_no_date_renders_as_transformers_renders_it(tiny, tmp_path, opening):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(opening + TEMPLATE)
    turns = [{"role": "user", "content": "Why?"}]
    expected = AutoTokenizer.from_pretrained(folder).apply_chat_template(turns, tokenize=False)
    assert rendered(str(folder), ("user", "Why?")) == expected


def test_a_seed_repeats_a_sample(start, tiny):
    engine = start(tiny())
    first, again, other = (engine.complete(request(temperature=1.0, seed=seed)).text for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_the_window_clamps_a_reply_and_refuses_a_prompt_that_fills_it(start, tiny, family):
    engine = start(tiny(family), raw_text=True)
    reply = engine.complete(request("x" * 1022, demo=[]))
    assert (reply.finish_reason, reply.usage.output_tokens) == ("length", 2)
    with pytest.raises(PromptTooLong, match="1,024 tokens"):
        engine.complete(request("x" * 1024, demo=[]))


@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("stop", ["abort", "close"])
def test_stopping_frees_callers_at_once_and_the_engine_still_works(start, tiny, monkeypatch, family, stop):
    engine = start(tiny(family))
    expected = engine.complete(request()).text
    writing, go_on, write = threading.Event(), threading.Event(), Job.write

    def slow_write(job, token):
        writing.set()
        go_on.wait(20)
        write(job, token)

    monkeypatch.setattr(Job, "write", slow_write)
    with ThreadPoolExecutor(2) as pool:
        call = pool.submit(engine.complete, request())
        assert writing.wait(20)
        pool.submit(getattr(engine, stop))
        assert isinstance(call.exception(10), Aborted)
        go_on.set()
    assert engine.complete(request()).text == expected


def test_a_short_reply_returns_while_a_long_one_is_still_being_written(start, tiny, monkeypatch):
    engine, short_returned, writing, write = start(tiny()), threading.Event(), threading.Event(), Job.write

    def endless_until_then(job, token):
        writing.set()
        if job.max_tokens > 2:
            short_returned.wait(0.02)
        write(job, token or 1)

    monkeypatch.setattr(Job, "write", endless_until_then)
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(engine.complete, request(max_tokens=800))
        assert writing.wait(20)
        engine.complete(request("Short?", max_tokens=2))
        assert not long.done()
        engine.abort()


def test_a_crash_reaches_every_caller(start, tiny, monkeypatch):
    engine = start(tiny())
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(Job, "choose", Mock(side_effect=MemoryError("none left")))
        errors = [call.exception(20) for call in [pool.submit(engine.complete, request()) for _ in range(4)]]
    assert all(isinstance(error, ModelError) and "none left" in str(error) for error in errors)
    assert engine.complete(request()).text


def test_it_serves_a_dspy_lm_quietly(start, tiny, capfd):
    engine = start(tiny())
    capfd.readouterr()
    lm = copy.deepcopy(dspy.LM("local/tiny", engine=engine, cache=False, max_tokens=10))
    assert engine.complete(request("Hello", demo=[])).text
    assert capfd.readouterr() == ("", "")
    assert lm("Hello") == [engine.complete(request("Hello", demo=[])).text]


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_measuring_speed_changes_no_reply(start, tiny, family):
    engine = start(tiny(family))
    before = engine.complete(request()).text
    speed = engine.measure_speed()
    assert min(speed.read_tokens_per_second, speed.write_tokens_per_second) > 0
    assert speed.shares_prefix == (family == "llama")
    assert engine.complete(request()).text == before


def test_identity_follows_the_contents_of_a_folder_not_its_place(start, tiny, tmp_path):
    moved = shutil.copytree(tiny(), tmp_path / "moved")
    assert start(str(moved)).identity == start(tiny()).identity
    weights = bytearray((moved / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (moved / "model.safetensors").write_bytes(weights)
    assert start(str(moved)).identity != start(tiny()).identity
    assert start(tiny(), precision="float").identity.endswith(":float32")


@pytest.mark.parametrize(
    ("name", "cached", "expected"),
    [
        (DEFAULT_MODEL, [], "fcdab600285a1a9288ed2b08a38e2499bb9cca79"),
        (DEFAULT_MODEL, ["fcdab600285a1a9288ed2b08a38e2499bb9cca79"], "fcdab600285a1a9288ed2b08a38e2499bb9cca79"),
        (DEFAULT_MODEL, ["main", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"], "main"),
        ("HuggingFaceTB/SmolLM2-1.7B-Instruct", ["main"], "31b70e2e869a7173562077fd711b654946d38674"),
        ("owner/model", [], "main"),
    ],
)
def test_a_model_keeps_the_revision_of_its_stored_replies(start, tiny, tmp_path, monkeypatch, name, cached, expected):
    def snapshot(name, revision, local_files_only=False, **_):
        revision = revision or "main"
        if local_files_only != (revision in cached):
            raise OSError("not in the cache, or downloaded again")
        return shutil.copytree(tiny(), tmp_path / revision)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    assert start(name, precision="float").identity == f"{name}@{expected}:float32"


def test_only_weights_that_the_hub_lists_are_asked_for(tmp_path, monkeypatch):
    shards = ["model-1.safetensors", "model-2.safetensors"]
    wanted = ["model.safetensors.index.json", *shards]
    index = json.dumps({"weight_map": dict(enumerate(shards))})
    download = Mock(side_effect=lambda name, file, revision: (tmp_path / file).write_text(index))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", Mock(return_value=[*wanted, "pytorch_model.bin"]))
    monkeypatch.setattr(huggingface_hub, "file_exists", Mock(side_effect=OSError("a mirror's plain 404")))
    Source("owner/model", "main", tmp_path, on_hub=True).fetch_weights()
    assert [call.args[1] for call in download.call_args_list] == wanted


def test_a_replay_needs_no_network_no_weights_and_no_transformers(start):
    script = f"""if True:
        import os, sys
        os.environ["HF_HUB_OFFLINE"] = "1"
        from stepdial.models.embedded import EmbeddedEngine
        assert "torch" not in sys.modules
        engine = EmbeddedEngine({SMALL_MODEL!r})
        assert engine.has_chat_template and engine.count_tokens("Hello there") == 2 and engine.describe()
        assert "transformers" not in sys.modules
        print(engine.identity)
    """
    identity = start(SMALL_MODEL).identity
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[4])
    assert (run.stdout.strip(), run.stderr) == (identity, "")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "no safetensors or PyTorch weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half a file"), "Cannot load"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot read"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "t5"}'), "causal language model"),
        (lambda folder: (folder / "tokenizer.json").write_text("{"), "tokenizer"),
    ],
)
def test_a_damaged_folder_is_named(start, tiny, tmp_path, damage, message):
    damage(shutil.copytree(tiny(), tmp_path / "model"))
    with pytest.raises(ModelError, match=message):
        start(str(tmp_path / "model")).complete(request())


def test_a_model_that_needs_its_own_code_is_refused_and_the_code_is_not_run(start, tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ModelError):
        start(str(folder)).complete(request())
    assert not (tmp_path / "ran").exists()


def test_unknown_and_gated_models_name_the_fix(start, tmp_path, monkeypatch):
    for name, message in [(str(tmp_path / "none"), "no model folder"), (str(tmp_path), "no config.json")]:
        with pytest.raises(BadInput, match=message):
            _ = start(name).identity
    for refusal, error, message in [
        (huggingface_hub.errors.RepositoryNotFoundError("404", response=Mock()), BadInput, "spelling"),
        (huggingface_hub.errors.GatedRepoError("403", response=Mock()), ModelError, "HF_TOKEN"),
        (OSError("no route"), ModelError, "network"),
    ]:
        monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=refusal))
        with pytest.raises(error, match=message):
            _ = start("owner/model").identity


def test_too_little_memory_and_a_missing_extra_name_the_fix(start, tiny, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 1000)
    with pytest.raises(ModelError, match=r"needs about .* GB"):
        start(tiny()).complete(request())
    monkeypatch.setattr(engine_module, "find_spec", lambda package: None)
    with pytest.raises(ModelError, match=r"\.\[local\]"):
        _ = start(tiny()).identity


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_tokens_are_counted_while_a_reply_is_written(start, tiny, monkeypatch, family):
    engine, seen, write = start(tiny(family)), [], Job.write
    monkeypatch.setattr(Job, "write", lambda job, token: (seen.append(engine.tokens_done), write(job, token)))
    first = engine.complete(request()).usage
    assert [each.written for each in seen] == list(range(10))
    assert (0 < seen[0].read < first.input_tokens) == (family == "llama")
    assert all(before.part_replies < after.part_replies < 1 for before, after in pairwise(seen))
    second = engine.complete(request("And now?")).usage
    assert engine.tokens_done == (first.input_tokens + second.input_tokens - second.cache_read_tokens, 20, 0)
