"""What this machine offers: its devices, their number formats and their memory."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from benchmark.core.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def choose_device(name: str | None) -> torch.device:
    """An accelerator always gets its index, so that `cuda` and `cuda:0` are one device."""
    available = torch.accelerator.is_available()
    best = torch.accelerator.current_accelerator() if available else None
    try:
        device = torch.device(name or best or "cpu")
        placed = torch.empty(0, device=device).device
    except Exception as error:
        raise InputError(f"cannot use the device {name!r}: {error}") from None
    return device if device.type == "cpu" else placed


def best_dtype(device: torch.device) -> str:
    """A CPU without instructions for bfloat16 emulates it, many times slower than float32."""
    native = device.type != "cpu" or torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def free_bytes(device: torch.device) -> int:
    """A device that does not report its memory, such as Apple's, shares that of the host."""
    if report := getattr(torch.get_device_module(device), "mem_get_info", None):
        return int(report(device)[0])
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        free = min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)


def is_out_of_memory(error: BaseException) -> bool:
    """Only some of torch's allocators raise OutOfMemoryError. The others raise RuntimeError."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    phrases = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
