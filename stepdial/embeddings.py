"""Sentence embeddings and their clusters. Importing this module imports neither torch nor scipy."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepdial.errors import ModelError, first_line

if TYPE_CHECKING:
    import numpy as np

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_MOST_TOKENS = 256  # Where the model's own settings for sentence-transformers cut a text.
_BATCH = 32
_RESTARTS = 10


def require() -> Path:
    """The folder of the embedding model, which is downloaded the first time. Raises ModelError if it cannot be had."""
    if missing := [package for package in ("torch", "transformers") if find_spec(package) is None]:
        raise ModelError(
            f"Auto-CoT embeds the questions in process, which needs {' and '.join(missing)}. In the stepdial folder, "
            'run `pip install ".[local]"`, or give the demos yourself.'
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache comes first, so that a run works offline.
    paths = [try_to_load_from_cache(MODEL, file, revision=REVISION) for file in _FILES]
    if not all(isinstance(path, str) for path in paths):
        print(f"Downloading {MODEL} (90 MB). It is kept for later runs.", file=sys.stderr)
        try:
            paths = [hf_hub_download(MODEL, file, revision=REVISION) for file in _FILES]
        except Exception as error:  # The client's network errors share no base class.
            raise ModelError(
                f"Cannot download {MODEL}, with which Auto-CoT embeds the questions: {first_line(error)}. "
                "Check the network and the free disk space, or give the demos yourself."
            ) from error
    return Path(str(paths[0])).parent


def embed(texts: Sequence[str]) -> np.ndarray:
    """One row of length 1 a text: the mean of its tokens' vectors."""
    tokenizer, model = _load(require())
    import torch

    # Tokenizers refuse lone surrogates, which JSON files can hold.
    tokens = [each.ids for each in tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])]
    by_length = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
    with torch.inference_mode():
        vectors = torch.empty(len(tokens), model.config.hidden_size)
        for start in range(0, len(tokens), _BATCH):
            rows = by_length[start : start + _BATCH]
            ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(tokens[row]) for row in rows], batch_first=True)
            mask = torch.arange(ids.shape[1]) < torch.tensor([len(tokens[row]) for row in rows])[:, None]
            hidden = model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            vectors[rows] = torch.nn.functional.normalize((hidden * mask[..., None]).sum(dim=1))
    return vectors.numpy()


def clusters(vectors: np.ndarray, count: int, seed: int) -> list[list[int]]:
    """The rows of each k-means cluster, nearest the centre first. Fewer than `count` only if the rows coincide."""
    import numpy as np
    from scipy.cluster.vq import kmeans, kmeans2, vq

    points, random = np.asarray(vectors, dtype=float), np.random.default_rng(seed)
    count = min(count, len(np.unique(points.round(4), axis=0)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")  # Such a start loses to the others.
        starts = [kmeans2(points, count, 1, minit="++", seed=random)[0] for _ in range(_RESTARTS)]
    # Only kmeans2 has the k-means++ start, and only kmeans stops when it has converged.
    fits = (vq(points, kmeans(points, start)[0]) for start in starts)
    labels, distances = min(fits, key=lambda fit: (fit[1] ** 2).sum())
    found: dict[int, list[int]] = {label: [] for label in labels.tolist()}
    # Rounded, so that a tie (both rows of a pair, for one) is not settled by a machine's last digits.
    for row in np.argsort(distances.round(5), kind="stable").tolist():
        found[labels[row]].append(row)
    return list(found.values())


def _load(folder: Path) -> tuple[Any, Any]:
    from stepdial.models.embedded.prompts import IMPORTING

    with IMPORTING:
        from tokenizers import Tokenizer
        from transformers import BertModel
        from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        tokenizer, model = Tokenizer.from_file(str(folder / "tokenizer.json")), BertModel.from_pretrained(folder)
    except Exception as error:  # tokenizers and safetensors raise nothing narrower.
        raise ModelError(
            f"Cannot load {MODEL}: {first_line(error)}. Delete {folder.parents[1]}, so that it is downloaded again."
        ) from error
    finally:
        if shown:
            logging.enable_progress_bar()
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer, model
