"""Reverse-mode automatic differentiation of the NumPy operations that the extraction models use, and AdamW."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse

# Maps the gradient of an operation's result to the gradient of one of its operands.
type _Pullback = Callable[[np.ndarray], np.ndarray]

# For each ufunc and each of its operands, the gradient as a function of (result's gradient, result, *operands).
_GRADIENT_RULES: dict[Any, tuple[Callable[..., np.ndarray], ...]] = {
    np.add: (lambda grad, *_: grad, lambda grad, *_: grad),
    np.subtract: (lambda grad, *_: grad, lambda grad, *_: -grad),
    np.multiply: (lambda grad, _, x, y: grad * y, lambda grad, _, x, y: grad * x),
    np.divide: (lambda grad, _, x, y: grad / y, lambda grad, result, x, y: -grad * result / y),
    np.matmul: (lambda grad, _, x, y: grad @ y.T, lambda grad, _, x, y: x.T @ grad),
    np.maximum: (lambda grad, _, x, y: grad * (x > y),),
    np.absolute: (lambda grad, _, x: grad * np.sign(x),),
    np.tanh: (lambda grad, result, x: grad * (1 - result * result),),
    np.sqrt: (lambda grad, result, x: grad * 0.5 / result,),
    np.log1p: (lambda grad, _, x: grad / (1 + x),),
}
_creation_counter = count()


class Variable(NDArrayOperatorsMixin):
    """An array that records the operations applied to it."""

    def __init__(self, value: np.ndarray, *inputs: tuple[Variable, _Pullback]) -> None:
        self.value = value
        self.gradient: np.ndarray | None = None
        self._inputs = inputs
        self._creation_index = next(_creation_counter)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Variable:
        values = [get_value(operand) for operand in operands]
        result = getattr(ufunc, method)(*values)
        if ufunc is np.add and method == "reduceat":
            counts = np.diff(values[1], append=len(self.value))
            return Variable(result, (self, lambda grad: grad.repeat(counts, 0)))

        def make_pullback(index: int) -> _Pullback:
            rule = _GRADIENT_RULES[ufunc][index]
            return lambda grad: _sum_to_shape(rule(grad, result, *values), values[index].shape)

        inputs = [(item, make_pullback(index)) for index, item in enumerate(operands) if isinstance(item, Variable)]
        return Variable(result, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Variable:
        if function is not np.concatenate:
            return NotImplemented
        axis = kwargs.get("axis", 0)
        values = [get_value(part) for part in args[0]]
        inputs = []
        start = 0
        for part, value in zip(args[0], values, strict=True):
            key = (slice(None),) * axis + (slice(start, start + value.shape[axis]),)
            start += value.shape[axis]
            if isinstance(part, Variable):
                inputs.append((part, lambda grad, key=key: grad[key]))
        return Variable(np.concatenate(values, axis), *inputs)

    def __getitem__(self, key: Any) -> Variable:
        """`key` must select each element at most once. Use `take` for repeated indexes."""

        def pull_back(grad: np.ndarray) -> np.ndarray:
            padded = np.zeros(self.value.shape, np.float32)
            padded[key] = grad
            return padded

        return Variable(self.value[key], (self, pull_back))

    def take(self, indexes: np.ndarray, axis: int) -> Variable:
        """Only `axis` 0 is supported."""

        def pull_back(grad: np.ndarray) -> np.ndarray:
            entries = (np.ones(len(indexes), np.float32), indexes, np.arange(len(indexes) + 1))
            return sparse.csc_array(entries, shape=(len(self.value), len(indexes))) @ grad

        return Variable(self.value.take(indexes, axis), (self, pull_back))

    def cumsum(self, axis: int, dtype: Any) -> Variable:
        """Only `axis` 0 is supported."""
        return Variable(self.value.cumsum(axis, dtype), (self, lambda grad: grad[::-1].cumsum(0)[::-1]))

    def astype(self, dtype: Any) -> Variable:
        return Variable(self.value.astype(dtype), (self, lambda grad: grad))

    def reshape(self, *shape: int) -> Variable:
        return Variable(self.value.reshape(shape), (self, lambda grad: grad.reshape(self.value.shape)))


def get_value(operand: Any) -> Any:
    return operand.value if isinstance(operand, Variable) else operand


def _sum_to_shape(gradient: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting."""
    if gradient.ndim > len(shape):
        gradient = gradient.sum(0)
    axes = tuple(axis for axis, size in enumerate(shape) if size != gradient.shape[axis])
    return gradient.sum(axes, keepdims=True) if axes else gradient


def backpropagate(*outputs: tuple[Variable, np.ndarray]) -> None:
    """Set the `gradient` of each variable that the `outputs` depend on, from the loss's gradient for each output."""
    root = Variable(np.zeros(()), *((output, lambda _, grad=grad: grad.astype(np.float32)) for output, grad in outputs))
    root.gradient = np.ones(())
    # A variable is created after its inputs, so the latest pending one has received its whole gradient.
    pending = {root._creation_index: root}
    while pending:
        variable = pending.pop(max(pending))
        for source, pull_back in variable._inputs:
            gradient = pull_back(variable.gradient)
            source.gradient = gradient if source.gradient is None else source.gradient + gradient
            pending[source._creation_index] = source


class AdamW:
    """AdamW with gradient clipping. The learning rate warms up for a tenth of the steps, then follows a cosine."""

    def __init__(
        self, parameters: dict[str, Variable], learning_rate: float, weight_decay: float, step_count: int
    ) -> None:
        self._parameters = parameters
        self._learning_rate = learning_rate
        self._weight_decay = weight_decay
        self._step_count = step_count
        self._step = 0
        self._moments: dict[str, tuple[Any, Any]] = {}

    def update_parameters(self, max_norm: float = 5.0) -> None:
        self._step += 1
        progress = self._step / self._step_count
        rate = self._learning_rate * min(progress * 10, (1 + math.cos(math.pi * max(progress - 0.1, 0) / 0.9)) / 2)
        norm = math.sqrt(sum(np.vdot(item.gradient, item.gradient) for item in self._parameters.values()))
        for name, parameter in self._parameters.items():
            gradient = parameter.gradient * min(1, max_norm / (norm + 1e-9))
            mean, square = self._moments.get(name, (0, 0))
            mean = 0.9 * mean + 0.1 * gradient
            # The constant keeps unused weights' moments out of the slow subnormal range.
            square = 0.999 * square + 0.001 * gradient * gradient + 1e-16
            self._moments[name] = (mean + 1e-20, square)
            scale = rate * math.sqrt(1 - 0.999**self._step) / (1 - 0.9**self._step)
            parameter.value = parameter.value * (1 - rate * self._weight_decay) - scale * mean / np.sqrt(square)
            parameter.gradient = None
