"""A simulated device named `fake`. Importing this registers it for the rest of the process.

Its tensors compute on the CPU, but like a GPU's they refuse to mix with CPU tensors or to become
NumPy arrays. That finds a tensor left on the wrong device, and nothing about CUDA itself.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        torch.set_rng_state(state)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device="fake:0"
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return compute(operation, *arguments, **options or {})


def compute(operation, *arguments, **options):
    # As on CUDA, scalars, the indices of a device's tensor and copies may come from the CPU.
    checked = [arguments, options]
    if operation.overloadpacket in INDEXING:
        checked = [arguments[0], arguments[2:]]
    if operation.overloadpacket is not aten.copy_:
        for value in tree_leaves(checked):
            if isinstance(value, torch.Tensor) and value.is_cpu and value.dim():
                raise RuntimeError(f"{operation} got tensors on the CPU and on the device")
    if operation.overloadpacket is aten._efficientzerotensor:
        operation = aten.zeros.default  # The other has no storage to compute with.
    stays = (options.get("device") or torch.device("fake")).type == "fake"
    plain_arguments, plain_options = tree_map(to_cpu, (arguments, options))
    result = operation(*plain_arguments, **plain_options)
    if operation._schema.name.endswith("_") and result is not None:
        return arguments[0]
    return tree_map_only(torch.Tensor, OnDevice, result) if stays else result


def to_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, OnDevice) else value


_setup_privateuseone_for_python_backend("fake", Backend())
FALLBACK, OPERATIONS = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
FALLBACK.fallback(compute, "PrivateUse1")
OPERATIONS.impl("copy_", partial(compute, aten.copy_.default), "PrivateUse1")
