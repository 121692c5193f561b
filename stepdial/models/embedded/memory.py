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


def free_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    free = psutil.virtual_memory().available
    # In a container, psutil sees the host's memory.
    for limit in (_CGROUP / "memory.max", _CGROUP / "memory" / "memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free = min(free, int(limit.read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def unmap(weight: Tensor) -> None:
    """Drop a weight's pages from this process if they are mapped from a file, from which they can be read again."""
    if sys.platform != "linux":
        return
    start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
    end = (weight.data_ptr() + weight.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            addresses, _, _, _, inode, *_ = line.split()
            low, high = (int(address, 16) for address in addresses.split(b"-"))
            if low <= start < end <= high and inode != b"0":
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


class AddressSpace:
    """Zeroed address space on Linux, which takes memory only where it has been written."""

    def __init__(self, size: int) -> None:
        self._map = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if sys.platform == "linux":
            with suppress(OSError):
                self._map.madvise(mmap.MADV_HUGEPAGE)

    def tensor(self, dtype: torch.dtype) -> Tensor:
        return torch.frombuffer(self._map, dtype=dtype)

    def discard(self, start: int, end: int) -> None:
        """Give back the memory between two byte offsets. What is given back reads as zeros."""
        start, end = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        if start < end:
            self._map.madvise(mmap.MADV_DONTNEED, start, end - start)


def can_reserve(device: str) -> bool:
    return device == "cpu" and sys.platform == "linux"


def trim() -> None:
    """Make glibc hand freed memory back to the system."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
