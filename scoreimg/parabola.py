"""Place a peak between its samples."""

from typing import Any


def vertex(before: Any, at: Any, after: Any) -> Any:
    """Of the parabola through three arrays or tensors, in steps from the highest, `at`."""
    return (after - before) / (2 * (2 * at - before - after).clip(1e-30))
