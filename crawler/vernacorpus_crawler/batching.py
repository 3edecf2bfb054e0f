"""Groups the calls that concurrent tasks make during one iteration of the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple


class _Call[T, R](NamedTuple):
    item: T
    size: int
    future: asyncio.Future[R]


class Batcher[T, R]:
    """Processes one batch in each iteration of the event loop. It uses no timer, so a lone item is not delayed."""

    def __init__(self, process_batch: Callable[[list[T]], Sequence[R]], max_batch_size: int) -> None:
        """`process_batch` returns one result for each item. A batch ends once its sizes reach `max_batch_size`."""
        self._process_batch = process_batch
        self._max_batch_size = max_batch_size
        self._calls: deque[_Call[T, R]] = deque()

    def submit_item(self, item: T, size: int = 1) -> asyncio.Future[R]:
        loop = asyncio.get_running_loop()
        if not self._calls:
            loop.call_soon(self._run_next_batch)
        future: asyncio.Future[R] = loop.create_future()
        self._calls.append(_Call(item=item, size=size, future=future))
        return future

    def _run_next_batch(self) -> None:
        batch = []
        batch_size = 0
        while self._calls and batch_size < self._max_batch_size:
            call = self._calls.popleft()
            if not call.future.cancelled():
                batch.append(call)
                batch_size += call.size
        if batch:
            self._resolve_calls(batch)
        if self._calls:
            asyncio.get_running_loop().call_soon(self._run_next_batch)

    def _resolve_calls(self, calls: list[_Call[T, R]]) -> None:
        try:
            results = self._process_batch([call.item for call in calls])
        except Exception as error:
            if len(calls) == 1:
                calls[0].future.set_exception(error)
                return
            # Only the item that causes the error may fail.
            for call in calls:
                self._resolve_calls([call])
        else:
            for call, result in zip(calls, results, strict=True):
                call.future.set_result(result)
