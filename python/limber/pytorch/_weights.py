"""Notices when a tensor has been written.

A version counter misses writes through `.data`. So a watched tensor's memory is marked as
copy-on-write, with no second owner: any write clears the mark, and nothing is copied.
"""

import weakref
from pathlib import Path
from typing import Any

import torch


class Contents:
    """Stands for what a storage holds, for as long as it holds that."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.storage = weakref.ref(storage)

    def is_current(self) -> bool:
        storage = self.storage()
        return storage is not None and _contents.get(storage) is self


_contents: weakref.WeakKeyDictionary[Any, Contents] = weakref.WeakKeyDictionary()


def is_private_mapping(address: int) -> bool:
    """Whether it lies in a file that only this process sees as it is, as safetensors maps them."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, access, _, _, inode = line.split()[:5]
        start, end = (int(bound, 16) for bound in span.split(b"-"))
        if start <= address < end:
            return access.endswith(b"p") and inode != b"0"
    return False


def try_marking(tensor: torch.Tensor) -> bool:
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:
        return False
    return True


def watch(tensor: torch.Tensor) -> Contents | None:
    """None for memory that can be written from outside PyTorch, such as a NumPy array's."""
    storage = tensor.untyped_storage()
    if torch._C._is_cow_tensor(tensor) and (known := _contents.get(storage)):
        return known
    if not try_marking(tensor):
        if not is_private_mapping(tensor.const_data_ptr()):
            return None
        storage._swap_data_ptr_(storage.clone())  # PyTorch marks only memory of its own.
        try_marking(tensor)
    contents = _contents[storage] = Contents(storage)
    return contents
