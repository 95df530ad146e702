"""Device policy: where networks run, in what precision, and how runs stay repeatable."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch
from torch import nn
from torch.backends import cudnn

from fieldsift.errors import FieldsiftError
from fieldsift.parameters import Effort, RunOptions

Network = TypeVar("Network", bound=nn.Module)

# Compiling takes tens of seconds, which a GPU wins back only over a long training.
_STEPS_WORTH_COMPILING = 2000
# torch's random generator and cuDNN's flags belong to the process, so its threads take turns.
_GLOBAL_STATE = threading.RLock()


@dataclass(frozen=True)
class Engine:
    device: torch.device
    tuned: bool = True

    @classmethod
    def choose(cls, device: str = "auto", tuned: bool = True) -> "Engine":
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            chosen = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError, ImportError) as error:
            raise FieldsiftError(
                f"device={device} is not available here. Use auto, cpu, or a GPU such as cuda:0."
            ) from error
        if tuned and chosen.type == "cpu":
            _keep_freed_memory()
        return cls(chosen, tuned)

    @property
    def bf16(self) -> bool:
        """Emulated bf16 is slower than fp32, so ask for the instructions themselves."""
        if not self.tuned:
            return False
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, network: Network) -> Network:
        network.to(self.device)
        if self.tuned:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def compiles(self, steps: int) -> bool:
        return self.tuned and self.device.type == "cuda" and steps >= _STEPS_WORTH_COMPILING

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Full fp32 without gradients, for results: cuDNN would otherwise round to TF32."""
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            if self.device.type == "cuda":
                stack.enter_context(_GLOBAL_STATE)
                stack.enter_context(cudnn.flags(enabled=True, deterministic=True, allow_tf32=False))
            yield


CPU = Engine(torch.device("cpu"), tuned=False)


def effort_of(options: RunOptions) -> Effort:
    """The effort asked for, or the one that suits the device."""
    on_cpu = Engine.choose(options.device, tuned=False).device.type == "cpu"
    return options.effort or ("quick" if on_cpu else "standard")


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Make torch's random numbers a function of `keys`, and restore the caller's afterwards."""
    with _GLOBAL_STATE, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(hash(keys) % 2**63)
        yield


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from unmapping activations after each step, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)
