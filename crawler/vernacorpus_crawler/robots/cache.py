"""An LRU cache with expiry, in which concurrent lookups of one key share a single load."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable


class AsyncCache[T]:
    def __init__(self, capacity: int, ttl_seconds: float) -> None:
        self._capacity = capacity
        self._ttl_seconds = ttl_seconds
        self._entries: OrderedDict[Hashable, tuple[T, float]] = OrderedDict()
        self._load_tasks: dict[Hashable, asyncio.Task[T]] = {}

    async def get_or_load(self, key: Hashable, load_value: Callable[[], Awaitable[T]]) -> T:
        """An exception from `load_value` is raised in every waiting caller, and is not cached."""
        if key in self._entries:
            value, expiry_time = self._entries[key]
            if expiry_time > time.time():
                self._entries.move_to_end(key)
                return value
        if key not in self._load_tasks:
            task = asyncio.create_task(self._load_entry(key, load_value))
            # If every caller is cancelled, asyncio would log the exception as never retrieved.
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
            self._load_tasks[key] = task
        return await asyncio.shield(self._load_tasks[key])

    async def close(self) -> None:
        tasks = list(self._load_tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _load_entry(self, key: Hashable, load_value: Callable[[], Awaitable[T]]) -> T:
        try:
            value = await load_value()
        finally:
            del self._load_tasks[key]
        self._entries[key] = (value, time.time() + self._ttl_seconds)
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return value
