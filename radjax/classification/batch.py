"""A batch of examples in the form that a network receives."""

from typing import Any, NamedTuple


class Batch(NamedTuple):
    """A batch of examples as NumPy or JAX arrays, with the batch dimension first."""

    signal: Any  # [n, samples], real or complex, and zero after `length`
    length: Any  # [n], in samples
    label: Any  # [n] class indices
    truth: dict[str, Any]  # ground-truth parameters, which are not passed to the model

    @property
    def parameters(self) -> dict[str, Any]:
        """An alias of `truth`, so that a task can read a `Batch` and `Examples` alike."""
        return self.truth
