from tests.planted import result_of
from tests.stepdial.models.embedded.tiny import save_tiny_model


def test_activations_are_measured_once_on_the_models_own_replies(stepdial, sheet, out, tmp_path, monkeypatch):
    from stepdial.models.embedded import activations

    model = save_tiny_model(tmp_path / "tiny", "llama", max_position_embeddings=4096)
    demos = tmp_path / "demos.json"
    demos.write_text('{"demos": [{"question": "What is 2 + 3?", "steps": [{"text": "2 + 3 = 5."}], "answer": "5"}]}')
    command = ("paper", "activations", sheet, "--model", f"hf/{model}", "--demos", demos, "--steps=0,2", "--out", out)
    assert stepdial(*command, "--search", 4, "--max-tokens", 40).status == 0
    result = result_of(out)
    found = result["cells"][0]["activations"]
    assert (found["n"], found["steps"], result["spent"]["calls"]) == (4, {"short": 0, "long": 2}, 8)
    assert len(found["per_token"]["long"]) == 2 and all(0 < share < 1 for share in found["per_token"]["long"])

    monkeypatch.setattr(activations, "measure_activations", None)
    assert stepdial(*command, "--search", 4, "--max-tokens", 40).status == 0
    assert result_of(out) == result
