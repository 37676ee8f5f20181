"""What the peers' arithmetic needs from each library, so that each peer is written once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import torch


class Library(NamedTuple):
    array: Callable[[Any], Any]  # a private copy
    logistic: Callable[[Any], Any]


def numpy_logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 * np.tanh(0.5 * x) + 0.5  # NumPy's tanh is vectorised; SciPy's expit is not


torch.set_num_threads(1)
torch.set_grad_enabled(False)  # the gradients are written out, which beats autograd here

NUMPY = Library(np.array, numpy_logistic)
TORCH = Library(torch.tensor, torch.sigmoid)
JAX = Library(jax.numpy.array, jax.nn.sigmoid)


def repeat_compiled(step: Callable[[Any, Any], Any], unroll: int = 1) -> Callable[..., Any]:
    """One XLA program for: for each pass, for each row of data, state = step(state, row)."""

    def one_pass(state: Any, data: Any) -> Any:
        return jax.lax.scan(lambda s, row: (step(s, row), None), state, data, unroll=unroll)[0]

    def run(state: Any, data: Any, passes: int) -> Any:
        return jax.lax.fori_loop(0, passes, lambda _, s: one_pass(s, data), state)

    return jax.jit(run)
