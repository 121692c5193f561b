"""Machines and models that have no int8."""

import shutil
import sys
from importlib import metadata
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoConfig

from stepdial.errors import ModelError
from stepdial.models.embedded import arithmetic, int8, loading, memory
from stepdial.models.embedded.arithmetic import Arithmetic
from stepdial.models.embedded.source import Source, locate
from tests.stepdial.models.embedded.tiny import request

COSTS = "about three times the memory, at half the speed or less"


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


@pytest.fixture
def no_operator(monkeypatch):
    monkeypatch.setattr(torch.ops, "quantized", object())
    int8.int8_works.cache_clear()
    yield
    int8.int8_works.cache_clear()


@pytest.fixture
def fetch(monkeypatch):
    monkeypatch.setattr(Source, "fetch_weights", Mock())
    return Source.fetch_weights


def test_without_the_operator_it_says_why_and_at_what_cost_and_still_replies(start, tiny, no_operator, fetch, caplog):
    engine, said_before_the_download = start(tiny()), []
    fetch.side_effect = lambda: said_before_the_download.append(caplog.text)
    assert engine.identity.endswith(":float32")
    assert engine.complete(request()).text == start(tiny(), precision="float").complete(request()).text
    for said in (engine.describe(), said_before_the_download[0]):
        assert "float32" in said and "no int8 operator" in said and COSTS in said


def test_a_family_that_int8_does_not_cover_is_named(start, tiny):
    said = start(tiny("gpt2")).describe()
    assert "the type 'gpt2'" in said and COSTS in said


def test_float_that_was_asked_for_gets_no_warning(start, tiny, no_operator, caplog):
    engine = start(tiny(), precision="float")
    engine.complete(request())
    assert "int8" not in engine.describe() + caplog.text


def test_memory_is_checked_for_float_before_the_download(start, tmp_path, tiny, no_operator, fetch, monkeypatch):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    AutoConfig.for_model("smollm3").save_pretrained(folder)  # The sizes of SmolLM3-3B, which fits 8 GB in int8.
    monkeypatch.setattr(memory, "free_bytes", lambda device: 8 * memory.GB)
    with pytest.raises(ModelError, match=r"about 14\.3 GB of memory in float32, and 8\.0 GB is free.*no int8 operator"):
        start(str(folder)).complete(request())
    fetch.assert_not_called()


def test_an_operator_that_was_taken_on_trust_is_tried_before_the_download(tiny, no_operator, fetch):
    with pytest.raises(ModelError, match="int8 operator of this torch does not work"):
        loading.load_model(locate(tiny()), Arithmetic("cpu", "int8"))
    fetch.assert_not_called()


@pytest.mark.parametrize(
    ("version", "features", "trusted"),
    [
        ("2.13.0+cpu", "flags : sse4_2 avx avx2", True),
        ("2.14.0+cpu", "flags : sse4_2 avx avx2", False),
        ("2.13.0+cpu", "flags : sse4_2 avx", False),
        ("2.13.0+cpu", "Features : fp asimd", False),
        ("2.13.0", "flags : sse4_2 avx avx2", False),
    ],
)
def test_only_a_known_release_on_a_known_cpu_is_taken_on_trust(tmp_path, monkeypatch, version, features, trusted):
    (tmp_path / "cpuinfo").write_text(features)
    monkeypatch.setattr(arithmetic, "_CPU_FEATURES", tmp_path / "cpuinfo")
    monkeypatch.setattr(metadata, "version", lambda package: version)
    monkeypatch.delitem(sys.modules, "torch")
    assert arithmetic._is_known_cpu_build() == trusted
