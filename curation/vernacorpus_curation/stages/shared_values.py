"""Caches a large value that every task of a stage needs, so that a worker builds it once and not once for each part."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager


class SharedValue[Value]:
    """A cache with one entry. Each process has its own."""

    def __init__(self) -> None:
        self._values_by_key: dict[Hashable, Value] = {}

    def get_or_load(self, key: Hashable, load: Callable[[], Value]) -> Value:
        """`key` must determine the result of `load`, as the digests of its files do."""
        value = self._values_by_key.get(key)
        if value is None:
            self._values_by_key = {}
            value = load()
            self._values_by_key = {key: value}
        return value

    @contextmanager
    def clear_on_exit(self) -> Iterator[None]:
        """Free the value after a stage whose tasks ran in this process."""
        try:
            yield
        finally:
            self._values_by_key = {}
