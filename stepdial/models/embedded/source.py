"""Finding a model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepdial.errors import BadInput, ModelError, first_line
from stepdial.models.endpoints import HOW_TO_NAME_A_SERVER

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
# The revisions to look for in the cache, in order, and the last is the one to download. None is the hub's main branch.
# A revision is part of a reply's key, so a copy of SmolLM3 that is already cached comes before the pinned one.
_REVISIONS: dict[str, list[str | None]] = {
    DEFAULT_MODEL: [None, "fcdab600285a1a9288ed2b08a38e2499bb9cca79"],
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ["31b70e2e869a7173562077fd711b654946d38674"],
}

_VOCABULARIES = ["tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"]
_SMALL_FILES = [
    *_VOCABULARIES,
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer_config.json",
]
# In order of preference. An index names the shards.
_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]
_SAMPLE_BYTES = 4096
_SAMPLES = 1024


@dataclass(frozen=True)
class Source:
    """One revision of a model, with its settings and tokenizer on disk. The weights may be still to download."""

    name: str
    revision: str
    folder: Path
    on_hub: bool

    def settings(self, file: str) -> dict[str, Any]:
        """The contents of one of the model's JSON files; empty if it has no such file."""
        path = self.folder / file
        try:
            found = json.loads(path.read_bytes()) if path.exists() else {}
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read {path}: {error}. Copy or download the model again.") from error
        if not isinstance(found, dict):
            raise ModelError(f"{path} holds no settings. Copy or download the model again.")
        return found

    @property
    def family(self) -> str:
        """The architecture, as transformers names it."""
        return str(self.settings("config.json").get("model_type"))

    @property
    def text_settings(self) -> dict[str, Any]:
        """The language model's part of config.json."""
        config = self.settings("config.json")
        return config.get("text_config") or config

    def fetch_weights(self) -> None:
        """Download one form of the weights, unless it is here already."""
        first = next((file for file in _WEIGHTS if (self.folder / file).exists()), None)
        first = first or next((file for file in _WEIGHTS if self._fetch(file)), None)
        if first is None:
            raise ModelError(
                f"{self.name} has no safetensors or PyTorch weights. "
                f"Serve other formats, such as GGUF, with their own server, and name it {HOW_TO_NAME_A_SERVER}."
            )
        if first.endswith(".json"):
            for shard in sorted(set(self.settings(first).get("weight_map", {}).values())):
                if not (self.folder / shard).exists() and not self._fetch(shard):
                    raise ModelError(f"{self.name} lacks {shard}. Copy or download the model again.")

    def _fetch(self, file: str) -> bool:
        if not self.on_hub:
            return False
        from huggingface_hub import hf_hub_download, list_repo_files

        with _hub_errors(self.name):
            # The listing, because the client takes a mirror's plain 404 for a fault, not for a missing file.
            if file not in list_repo_files(self.name, revision=self.revision):
                return False
            # The hub client draws the progress bar.
            print(f"Downloading {file} of {self.name}. It is kept for later runs.", file=sys.stderr)
            hf_hub_download(self.name, file, revision=self.revision)
        return True


def locate(name: str) -> Source:
    """The model called `name`. Downloads its small files the first time, and never its weights."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        if not (path / "config.json").is_file():
            raise BadInput(f"{name} has no config.json. Name a folder written by transformers' save_pretrained.")
        return Source(name, _fingerprint(path), path.resolve(), on_hub=False)
    if not name or path.exists() or path.is_absolute() or name.startswith((".", "~")) or name.count("/") > 1:
        raise BadInput(f"There is no model folder '{name}'. Name a folder, or a hub model as OWNER/NAME.")
    revisions = _REVISIONS.get(name, [None])
    cached = filter(None, (_cached_snapshot(name, revision) for revision in revisions))
    folder = next(cached, None) or _download_snapshot(name, revisions[-1])
    if not (folder / "config.json").exists():
        raise BadInput(
            f"{name} is not a transformers model: it has no config.json. "
            f"Serve other formats, such as GGUF, with their own server, and name it {HOW_TO_NAME_A_SERVER}."
        )
    return Source(name, folder.name, folder, on_hub=True)


def _cached_snapshot(name: str, revision: str | None) -> Path | None:
    """The cache comes first, so that a run works offline and resumes on the revision that it began with."""
    from huggingface_hub import snapshot_download

    try:
        found = snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES, local_files_only=True)
    except (OSError, ValueError):
        return None
    folder = Path(str(found))
    whole = (folder / "config.json").exists() and any((folder / file).exists() for file in _VOCABULARIES)
    return folder if whole else None


def _download_snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    shown = not are_progress_bars_disabled()
    if shown:
        disable_progress_bars()
    try:
        with _hub_errors(name):
            return Path(str(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES)))
    finally:
        if shown:
            enable_progress_bars()


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

    try:
        yield
    except GatedRepoError as error:
        raise ModelError(
            f"{name} is gated. Accept its terms on its Hugging Face page, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise BadInput(
            f"'{name}' is neither a folder nor a model on the Hugging Face hub. "
            "Check the spelling; for a private model, set HF_TOKEN."
        ) from error
    except Exception as error:  # The client's network errors share no base class.
        raise ModelError(
            f"Cannot download {name}: {first_line(error)}. Check the name, the network and the free disk space, "
            "or name a folder that holds the model."
        ) from error


def _fingerprint(folder: Path) -> str:
    """A digest that follows the contents, not the place or the dates. Large files are sampled, to stay quick."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        is_weights = path.suffix == ".safetensors" or path.name.startswith("pytorch_model")
        if not path.is_file() or not (is_weights or path.name in _SMALL_FILES):
            continue
        size = path.stat().st_size
        digest.update(f"{path.name}:{size}:".encode())
        stride = max(_SAMPLE_BYTES, size // _SAMPLES) if is_weights else _SAMPLE_BYTES
        try:
            with path.open("rb") as file:
                for offset in range(0, size, stride):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLE_BYTES))
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()[:40]
