"""How much memory there is, and giving back what is no longer needed."""

import ctypes
import mmap
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from torch import Tensor

GB = 10**9
_CGROUP = Path("/sys/fs/cgroup")
_MADV_PAGEOUT = 21


def free_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    free = psutil.virtual_memory().available
    # In a container, psutil sees the host's memory.
    for limit in (_CGROUP / "memory.max", _CGROUP / "memory" / "memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, int(limit.read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def page_out(weight: Tensor) -> None:
    """Tell Linux that a checkpoint's pages were read and may leave memory. Their contents stay valid."""
    if sys.platform == "linux":
        start = weight.data_ptr() - weight.data_ptr() % mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)
