"""How long work reports its progress."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
        """Pass `items` through, showing how many of `total` are done."""


def silently(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    return items
