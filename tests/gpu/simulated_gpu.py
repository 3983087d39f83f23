"""A pretend `cuda:0` that computes on the CPU. Call `install()` first, in a process of its own.

Its tensors are CUDA tensors to PyTorch's dispatcher, so CUDA's autocast rules, autograd's device
checks and every `device.type == "cuda"` branch run. Mixed devices and `.numpy()` raise, and
`torch.cuda.set_sync_debug_mode` reports waits, as on a GPU. It runs none of CUDA's kernels, and
has no cuDNN, streams or NCCL.
"""

import ctypes
import subprocess
import tempfile
import threading
import warnings
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
MEMORY_BYTES = 2**33
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
READING_BACK = {aten._local_scalar_dense, aten.item, aten.nonzero, aten.equal, aten.is_nonzero}
FUSED_OPTIMIZERS = {aten._fused_adamw_, aten._fused_adam_}

# Autograd's engine asks C++ for streams and a context. The fake guard is PyTorch's own, for tests.
SHIM = """
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>
struct Hooks : at::CUDAHooksInterface {
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(at::DeviceIndex) const override { return true; }
};
extern "C" void pretend() {
  c10::impl::registerDeviceGuard(c10::kCUDA, new c10::impl::FakeGuardImpl<c10::kCUDA>);
  new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks;
}
"""

_warns_of_waits = False


class GpuTensor(torch.Tensor):
    """Its values are in the CPU tensor `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        self = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=CUDA
        )
        torch._C._set_conj(self, host.is_conj())
        torch._C._set_neg(self, host.is_neg())
        self.host = host
        return self

    def __repr__(self):
        return f"GpuTensor({self.host!r})"

    def data_ptr(self):
        return self.host.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class EveryOperator(TorchDispatchMode):
    """Also catches the operators that make a GPU tensor without being given one."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def install():
    _load_shim()
    cuda = torch.cuda
    cuda._lazy_init = cuda.synchronize = lambda *_: None
    cuda.manual_seed = cuda.manual_seed_all = cuda.set_device = lambda _: None
    cuda.is_available, cuda.device_count, cuda.current_device = lambda: True, lambda: 1, lambda: 0
    cuda.is_bf16_supported = lambda including_emulation=True: True
    cuda.is_current_stream_capturing = lambda: False
    cuda.mem_get_info = lambda _=None: (MEMORY_BYTES, MEMORY_BYTES)
    cuda.set_sync_debug_mode = _set_sync_debug_mode
    torch.Tensor.pin_memory = _pin_memory
    torch.backends.cudnn.enabled = False
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch._VF.gru, torch._VF.lstm = _on_host(torch.gru), _on_host(torch.lstm)
    functional = torch.nn.functional
    functional.scaled_dot_product_attention = _on_host(functional.scaled_dot_product_attention)
    run = threading.Thread.run
    threading.Thread.run = lambda self: (_enter_thread(), run(self))
    _enter_thread()


def _load_shim():
    home = Path(torch.__file__).parent
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-xc++", "-", "-o", f"{folder}/shim.so", *flags, "-lc10", "-ltorch_cpu"]
        subprocess.run(command, input=SHIM, text=True, check=True)
        ctypes.CDLL(f"{folder}/shim.so").pretend()


def _enter_thread():
    torch.autograd.set_multithreading_enabled(False)
    torch._C._set_only_lift_cpu_tensors(True)  # Otherwise `x[[0, 1]]` would bypass the mode.
    EveryOperator().__enter__()


def _set_sync_debug_mode(mode):
    global _warns_of_waits
    _warns_of_waits = mode == "warn"


def _wait():
    if _warns_of_waits:
        warnings.warn("called a synchronizing CUDA operation", stacklevel=1)


def _pin_memory(tensor):
    pinned = tensor.clone()
    pinned.pinned = True
    return pinned


def _run(func, args, kwargs):
    leaves = tree_leaves((args, kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    by_host = {id(each.host): each for each in tensors if isinstance(each, GpuTensor)}
    asked = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
    ends_on_gpu = asked[0].type == "cuda" if asked else bool(by_host)
    if not by_host and not ends_on_gpu:
        return func(*args, **kwargs)
    if func is aten.copy_.default:
        ends_on_gpu = isinstance(args[0], GpuTensor)
        _check_transfer(args[1], ends_on_gpu)
    elif func.overloadpacket in (aten._to_copy, aten.to):
        if _check_transfer(args[0], ends_on_gpu):
            args = (_to_host(args[0]).clone(), *args[1:])
    elif by_host:
        _check_operator(func, args, tensors)

    def wrapped(result):
        if not isinstance(result, torch.Tensor) or not ends_on_gpu:
            return result
        if func._schema.is_mutable and id(result) in by_host:
            changed = by_host[id(result)]
            if torch.Tag.inplace_view in func.tags:
                with torch._C._DisableTorchDispatch():
                    changed.as_strided_(result.shape, result.stride(), result.storage_offset())
            return changed
        with torch.inference_mode((args[0] if func.is_view else result).is_inference()):
            return GpuTensor(result)

    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.Conjugate, False):
        return tree_map(wrapped, func(*tree_map(_to_host, args), **tree_map(_to_host, kwargs)))


def _to_host(value):
    if isinstance(value, GpuTensor):
        return value.host
    return CPU if isinstance(value, torch.device) else value


def _check_transfer(source, ends_on_gpu):
    """Whether a copy changes the device. That waits, unless it is an upload of pinned memory."""
    changes_device = isinstance(source, GpuTensor) != ends_on_gpu
    if changes_device and not getattr(source, "pinned", False):
        _wait()
    return changes_device


def _check_operator(func, args, tensors):
    on_cpu = [each for each in tensors if not isinstance(each, GpuTensor) and each.ndim]
    if func.overloadpacket in INDEXING and isinstance(args[0], GpuTensor):
        indices = [index for index in args[1] if index is not None]
        if any(not isinstance(index, GpuTensor) or index.dtype == torch.bool for index in indices):
            _wait()
        on_cpu = [each for each in on_cpu if not any(each is index for index in indices)]
    if on_cpu or (func._schema.is_mutable and not isinstance(tensors[0], GpuTensor)):
        raise RuntimeError(f"{func}: Expected all tensors to be on the same device")
    if func.overloadpacket in READING_BACK:
        _wait()
    if func.overloadpacket in FUSED_OPTIMIZERS:  # As CUDA's check_fast_path_restrictions does.
        for group in zip(*args[:4], strict=True):
            if len(layouts := set(map(_layout, group))) > 1:
                raise RuntimeError(f"{func}: must have same dtype, device, and layout: {layouts}")
        if not all(isinstance(step, GpuTensor) for step in args[5]):
            raise RuntimeError(f"{func}: state_steps must be on the device")


def _layout(tensor):
    strides = zip(tensor.stride(), tensor.shape, strict=True)
    return tensor.dtype, *(stride for stride, size in strides if size > 1)


class _Transfer(torch.autograd.Function):
    """A change of device that a real GPU would not make, and so is not reported as a wait."""

    @staticmethod
    def forward(context, tensor):
        return _Transfer.backward(context, tensor)

    @staticmethod
    def backward(context, tensor):
        return tensor.host.clone() if tensor.is_cuda else GpuTensor(tensor.clone())


def _on_host(function):
    """For operators that choose a cuDNN or fused kernel before the dispatcher can be asked."""

    def transferred(values):
        return tree_map(lambda v: _Transfer.apply(v) if torch.is_tensor(v) else v, values)

    def call(*args, **kwargs):
        on_gpu = {leaf.is_cuda for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)}
        if on_gpu == {False}:
            with _disable_current_modes():  # A mode would hide the CPU's autocast from the LSTM.
                return function(*args, **kwargs)
        if on_gpu != {True}:
            raise RuntimeError(f"{function.__name__}: Expected all tensors on the same device")
        is_cast = torch.is_autocast_enabled("cuda")
        assert not is_cast or "attention" in function.__name__, "cuDNN would use float16"
        with torch.autocast("cpu", torch.bfloat16, enabled=is_cast):
            return transferred(function(*transferred(args), **transferred(kwargs)))

    return call
