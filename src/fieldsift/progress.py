"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Show a bar on a terminal once the work has taken more than a second."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None)
