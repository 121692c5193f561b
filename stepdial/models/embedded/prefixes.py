"""The keys and values of prompts' shared prefixes: the latest in memory, older ones in temporary files."""

import os
import shutil
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import torch
from torch import Tensor

from stepdial.models.embedded.memory import GB
from stepdial.models.embedded.pages import Shape

Prefix = tuple[int, ...]

_DISK_BYTES = 8 * GB
# /tmp is often held in memory, and /var/tmp is not.
_ON_DISK = Path("/var/tmp")


class Prefixes:
    def __init__(self, shape: Shape, dtype: torch.dtype) -> None:
        """Prefixes are held in `dtype`, but their values must fit `shape.dtype`, the format of the files."""
        self._shape, self._dtype = shape, dtype
        self._held: OrderedDict[Prefix, Tensor] = OrderedDict()
        self._files: OrderedDict[Prefix, IO[bytes]] = OrderedDict()
        weakref.finalize(self, _close_all, self._files)

    def blank(self, tokens: int) -> Tensor:
        shape = self._shape
        size = (shape.layers, 2, shape.key_heads, tokens, shape.head_size)
        return torch.empty(size, dtype=self._dtype, device=shape.device)

    def size(self, prefixes: Iterable[Prefix]) -> int:
        """The bytes that these take in memory."""
        return sum(map(len, prefixes)) * self._shape.numbers_per_token * self._dtype.itemsize

    def size_with(self, needed: Collection[Prefix]) -> int:
        """The bytes that the prefixes in memory would take, once those needed are among them."""
        return self.size({*self._held, *needed})

    def shrink(self, memory_bytes: int, needed: Collection[Prefix]) -> None:
        """Move idle prefixes out of memory, oldest first, until the rest fit beside those needed."""
        for idle in [held for held in self._held if held not in needed]:
            if self.size_with(needed) > memory_bytes:
                self._spill(idle, self._held.pop(idle))

    def get(self, prefix: Prefix) -> Tensor | None:
        if prefix in self._files:
            self._files.move_to_end(prefix)
            if prefix not in self._held:
                self._restore(prefix)
        if prefix in self._held:
            self._held.move_to_end(prefix)
        return self._held.get(prefix)

    def add(self, prefix: Prefix, cache: Tensor) -> None:
        self._held[prefix] = cache

    def _spill(self, prefix: Prefix, cache: Tensor) -> None:
        if prefix in self._files:
            return
        token_bytes = self._shape.token_bytes
        # Without the file the prefix is only read again, so a full or read-only disk is no error.
        with suppress(OSError):
            folder = _spill_folder()
            used = token_bytes * sum(map(len, self._files))
            if used + token_bytes * len(prefix) > min(_DISK_BYTES, (shutil.disk_usage(folder).free + used) // 2):
                self._drop_files(len(prefix))
                if token_bytes * len(prefix) > min(_DISK_BYTES, shutil.disk_usage(folder).free // 2):
                    return
            file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  It has no name, so even a kill leaves nothing.
            for layer in cache:
                file.write(layer.to("cpu", self._shape.dtype).view(torch.uint8).numpy())
            file.flush()
            self._files[prefix] = file

    def _drop_files(self, tokens: int) -> None:
        while self._files and tokens > 0:
            oldest, file = self._files.popitem(last=False)
            file.close()
            tokens -= len(oldest)

    def _restore(self, prefix: Prefix) -> None:
        cache, file = self.blank(len(prefix)), self._files[prefix]
        buffer = torch.empty(cache.shape[1:], dtype=self._shape.dtype)
        with suppress(OSError):
            file.seek(0)
            for layer in cache:
                if file.readinto(buffer.view(torch.uint8).numpy()) != buffer.nbytes:  # type: ignore[attr-defined]
                    return
                layer.copy_(buffer)
            self._held[prefix] = cache


def _spill_folder() -> str:
    chosen_by_user = "TMPDIR" in os.environ
    return tempfile.gettempdir() if chosen_by_user or not os.access(_ON_DISK, os.W_OK) else str(_ON_DISK)


def _close_all(files: dict[Prefix, IO[bytes]]) -> None:
    for file in files.values():
        file.close()
