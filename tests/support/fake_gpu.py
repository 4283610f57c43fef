"""A simulated CUDA device. Its tensors have shapes, types and a size in memory, but no values."""

import traceback
import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
PRODUCTS = aten.mm.default, aten.addmm.default, aten.bmm.default, aten.convolution.default


def caller():
    ours = [f for f in traceback.extract_stack() if "/mvrag" in f.filename and "site-packages" not in f.filename]
    return f"{ours[-1].filename.rpartition('/')[2]}:{ours[-1].lineno}" if ours else "?"


def _faked(x):
    """Without its value, or fake mode would fold small constants on a real GPU."""
    return x if isinstance(x, FakeTensor) else torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)


class FakeGPU(TorchDispatchMode):
    """CPU tensors stay real, so schedulers and generators work. Whatever touches the device is fake."""

    def __init__(self, capacity):
        super().__init__()
        self.capacity, self.used, self.peak, self.storages = capacity, 0, 0, {}
        self.fake = FakeTensorMode(allow_non_fake_inputs=True)
        self.syncs, self.capturing, self.captures = [], False, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func.overloadpacket is aten.to:  # In inference mode it arrives whole.
            with self:
                return func.decompose(*args, **kwargs)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        target = kwargs.get("device")
        fakes = any(isinstance(x, FakeTensor) for x in tensors)
        if not fakes and (target is None or target.type in ("cpu", "meta")):
            return func(*args, **kwargs)
        if func is torch.ops.prim.device.default:
            return args[0].fake_device
        if (generator := kwargs.get("generator")) is not None and generator.device.type == "cpu":
            raise RuntimeError(f"CPU generator in {func} on the GPU at {caller()}")
        to_host = fakes and target is not None and target.type == "cpu"
        reads = func in (aten._local_scalar_dense.default, aten.is_nonzero.default, aten.equal.default)
        from_host = func in (aten._to_copy.default, aten.copy_.default) and not all(
            isinstance(x, FakeTensor) for x in tensors
        )
        if self.capturing and (to_host or reads or from_host):
            raise RuntimeError(f"{func} crosses to the host during graph capture at {caller()}")
        if reads or to_host or (from_host and not (kwargs.get("non_blocking") or args[2:3] == (True,))):
            self.syncs.append(caller())
        if reads:
            return True if args[0].dtype == torch.bool or func is not aten._local_scalar_dense.default else 1
        if to_host:
            return torch.full(args[0].shape, 0.5).to(kwargs.get("dtype") or args[0].dtype)
        if func in PRODUCTS and len({x.dtype for x in tensors}) > 1:  # Fake tensors let some of these through.
            raise RuntimeError(f"{func} mixes {[x.dtype for x in tensors]} at {caller()}")
        with self.fake:
            args, kwargs = tree_map_only(torch.Tensor, _faked, (args, kwargs))
            result = func(*args, **kwargs)
        for tensor in tree_leaves(result):
            if isinstance(tensor, FakeTensor) and tensor.fake_device.type == "cuda":
                self._count(tensor.untyped_storage())
        return result

    def _count(self, storage):
        if id(storage) in self.storages:
            return
        if self.used + storage.nbytes() > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.storages[id(storage)] = storage.nbytes()
        self.used += storage.nbytes()
        self.peak = max(self.peak, self.used)
        weakref.finalize(storage, self._free, id(storage))

    def _free(self, key):
        self.used -= self.storages.pop(key)

    def reset_peak(self, *_):
        self.peak = self.used

    @contextmanager
    def graph(self, *_, **__):
        self.capturing, self.captures = True, self.captures + 1
        try:
            yield
        finally:
            self.capturing = False


def _apply(module, convert, recurse=True):
    """nn.Module._apply, replacing parameters: a real tensor cannot take fake data."""
    for part in module.modules() if recurse else [module]:
        for name, old in part._parameters.items():
            if old is not None:
                with torch.no_grad():
                    new = convert(old)
                if new is not old:
                    part._parameters[name] = torch.nn.Parameter(new, old.requires_grad)
        for name, old in part._buffers.items():
            part._buffers[name] = None if old is None else convert(old)
    return module


def _backward(loss, *_, **__):
    """Autograd's engine wants a real CUDA context. This gives a zero gradient to each leaf that the loss reaches."""
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            if hasattr(node, "variable"):
                node.variable.grad = torch.zeros_like(node.variable)


def _fused_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, **_):
    """As on a real card, where the scores are never held whole."""
    if not query.is_cuda:
        return aten.scaled_dot_product_attention(query, key, value, attn_mask, 0.0, is_causal, scale=scale)
    mask = None if attn_mask is None else attn_mask.to(query.dtype).expand(*query.shape[:3], key.shape[2])
    trains = query.requires_grad or key.requires_grad
    return aten._scaled_dot_product_efficient_attention(query, key, value, mask, trains, 0.0, is_causal, scale=scale)[0]


@contextmanager
def fake_gpu(bf16=True, gib=80, capability=(9, 0)):
    gpu, anything = FakeGPU(gib * 2**30), mock.MagicMock()
    users = "torch.nn.functional", "mvrag_model.attention", "mvrag_model.resampler"
    patches = {f"{module}.scaled_dot_product_attention": _fused_attention for module in reversed(users)} | {
        "torch.cuda.get_device_capability": lambda *_: capability,
        "torch.cuda.get_device_name": lambda *_: "Simulated GPU",
        "torch.cuda.get_arch_list": lambda: ["sm_75", "sm_90", "sm_120"],
        "torch.cuda.mem_get_info": lambda *_: (gpu.capacity - gpu.used, gpu.capacity),
        "torch.cuda.get_per_process_memory_fraction": lambda *_: 1.0,
        "torch.cuda.memory_allocated": lambda *_: gpu.used,
        "torch.cuda.memory_reserved": lambda *_: gpu.used,
        "torch.cuda.max_memory_allocated": lambda *_: gpu.peak,
        "torch.cuda.reset_peak_memory_stats": gpu.reset_peak,
        "torch.cuda.is_available": lambda: True,
        "torch.accelerator.is_available": lambda: True,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.set_device": lambda _: None,
        "accelerate.state.check_cuda_p2p_ib_support": lambda: True,
        "torch.cuda._lazy_init": lambda: None,
        "torch.cuda.is_initialized": lambda: False,
        "torch.cuda.current_device": lambda: 0,
        "torch.cuda.is_bf16_supported": lambda **_: bf16,
        "torch.cuda.is_current_stream_capturing": lambda: gpu.capturing,
        "torch.cuda.device": lambda _: nullcontext(),
        "torch.cuda.stream": lambda _: nullcontext(),
        "torch.cuda.Stream": anything,
        "torch.cuda.current_stream": anything,
        "torch.cuda.CUDAGraph": anything,
        "torch.cuda.graph": gpu.graph,
        "torch._subclasses.fake_tensor.init_gpu_context": lambda device: None,
        "torch.autograd.backward": _backward,
        "torch.nn.Module._apply": _apply,
        "torch._subclasses.fake_tensor.FakeTensor.data_ptr": lambda self: id(self),
    }
    with ExitStack() as stack:
        with gpu.fake:  # Installs a device guard that does nothing.
            pass
        for name, value in patches.items():
            stack.enter_context(mock.patch(name, value))
        torch._C._set_only_lift_cpu_tensors(True)  # Or torch.tensor(..., device="cuda") bypasses the mode.
        stack.callback(torch._C._set_only_lift_cpu_tensors, False)
        stack.enter_context(gpu)
        yield gpu
