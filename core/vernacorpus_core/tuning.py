"""Process settings that make curation faster. The command line and the Python API share them."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Curation creates many short-lived objects and few reference cycles.
_GC_THRESHOLDS = (400_000, 20, 20)
_M_TOP_PAD = -2
_HEAP_PADDING_BYTES = 64 << 20
_DEFAULT_HEAP_PADDING_BYTES = 128 << 10


@contextmanager
def tune_process() -> Iterator[None]:
    """Apply the settings, and restore the caller's on exit, since the process may be a user's program."""
    with ExitStack() as restorers:
        restorers.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(*_GC_THRESHOLDS)

        restorers.callback(_set_heap_padding, _DEFAULT_HEAP_PADDING_BYTES)
        _set_heap_padding(_HEAP_PADDING_BYTES)

        import numpy as np
        import pyarrow as pa
        from threadpoolctl import threadpool_limits

        # Arrays are small and workers are processes, so huge pages and thread pools only cost time.
        restorers.enter_context(threadpool_limits(1))
        set_huge_pages = np._core.multiarray._set_madvise_hugepage  # type: ignore[attr-defined]
        restorers.callback(set_huge_pages, set_huge_pages(False))
        restorers.callback(pa.set_memory_pool, pa.default_memory_pool())
        pa.set_memory_pool(pa.system_memory_pool())
        yield


def _set_heap_padding(byte_count: int) -> None:
    """Without padding, glibc returns each batch's memory to the kernel and page-faults it in for the next batch."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TOP_PAD, byte_count)
