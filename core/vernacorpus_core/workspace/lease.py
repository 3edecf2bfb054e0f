"""Mutual exclusion on an object store, which has no file locks.

Each contender writes a lease object into one directory and then lists that directory. It holds the lock if every other
lease has expired. Two contenders cannot both succeed, because the later listing shows the earlier write. Ages are
differences between the store's own timestamps, so the clocks of the machines do not matter.
"""

import _thread
import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

logger = logging.getLogger(__name__)

LEASE_TIMEOUT_SECONDS = 120
_RENEWAL_INTERVAL_SECONDS = 15
# Contenders that start at the same instant see each other and both back off.
_ACQUIRE_ATTEMPTS = 3


class LeaseHeldError(Exception):
    """Another holder has a lease that has not expired."""


@contextmanager
def hold_lease(filesystem: Any, directory: str, holder_id: str) -> Iterator[None]:
    path = f"{directory}/{holder_id}"
    for _ in range(_ACQUIRE_ATTEMPTS):
        if _try_acquire(filesystem, directory, holder_id):
            break
        time.sleep(random.uniform(0.05, 0.5))
    else:
        raise LeaseHeldError
    released = threading.Event()
    renewer = threading.Thread(target=_renew_until_released, args=(filesystem, path, released), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        # A lease that cannot be deleted expires.
        with suppress(Exception):
            filesystem.rm_file(path)


def _try_acquire(filesystem: Any, directory: str, holder_id: str) -> bool:
    path = f"{directory}/{holder_id}"
    filesystem.pipe_file(path, b"held")
    filesystem.invalidate_cache()
    now = filesystem.modified(path)
    for other_path in filesystem.find(directory):
        if other_path.endswith(f"/{holder_id}"):
            continue
        with suppress(FileNotFoundError):
            if (now - filesystem.modified(other_path)).total_seconds() < LEASE_TIMEOUT_SECONDS:
                filesystem.rm_file(path)
                return False
            filesystem.rm_file(other_path)
    return True


def _renew_until_released(filesystem: Any, path: str, released: threading.Event) -> None:
    while not released.wait(_RENEWAL_INTERVAL_SECONDS):
        try:
            filesystem.cat_file(path)
            filesystem.pipe_file(path, b"held")
        except FileNotFoundError:
            logger.error("The lease %s expired and another command took the lock. This command stops.", path)
            _thread.interrupt_main()
            return
        except Exception as error:  # Each store's client has its own exception types.
            logger.warning("Cannot renew the lease %s: %s", path, error)
