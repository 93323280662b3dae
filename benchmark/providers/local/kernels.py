"""Linear layers for an x86 CPU, through the oneDNN operators that torch's own compiler uses."""

import torch

from benchmark.providers.local.hardware import best_dtype

_USUAL_ROWS = 32


class OneDnnLinear(torch.nn.Linear):
    """In float32, oneDNN is about twice as fast as torch's BLAS on an AMD processor."""

    packed: torch.Tensor | None = None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if not input.numel():
            return input.new_empty((*input.shape[:-1], self.out_features))
        weight = self.weight if self.packed is None else self.packed
        output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            input, weight, self.bias, "none", [], ""
        )
        return output

    def pack(self) -> None:
        """Store the matrix in oneDNN's layout, to which it is otherwise copied on every call.

        `weight` keeps its shape and gives up its memory. It holds NaN, so that code which still
        computes with it can never give a reply.
        """
        weight = self.weight.detach()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        self._set_weight(weight.new_full((), torch.nan).expand(weight.shape))

    def unpack(self) -> None:
        if self.packed is not None:
            self._set_weight(self.packed.to_dense())
            self.packed = None

    def _set_weight(self, weight: torch.Tensor) -> None:
        # A new parameter, since the embedding may share the old one.
        self.weight = torch.nn.Parameter(weight, requires_grad=False)


def use_onednn(model: torch.nn.Module) -> list[OneDnnLinear]:
    """Only the layers' class changes, so an adapter can still copy one or replace its weight."""
    available = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if not (available and torch.backends.cpu.get_cpu_capability().startswith("AVX")):
        return []
    native = torch.float32, getattr(torch, best_dtype(torch.device("cpu")))
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.is_cpu and layer.weight.dtype in native:
            layer.__class__ = OneDnnLinear
    return [layer for layer in model.modules() if isinstance(layer, OneDnnLinear)]
