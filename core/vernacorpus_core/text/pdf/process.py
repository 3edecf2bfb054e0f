"""Runs PDF extraction in a child process, which a crash, an endless loop or a decompression bomb can end safely."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, cast

from vernacorpus_core.text.content import Content
from vernacorpus_core.text.opt_outs import read_pdf_rights
from vernacorpus_core.text.pdf.model import (
    MAX_PDF_BYTES,
    MAX_PDF_CPU_SECONDS,
    MAX_PDF_MEMORY_BYTES,
    PdfError,
    PdfResult,
)

_CHILD_SOURCE = f"from {__name__} import serve_requests; serve_requests()"


class _ChildProcess:
    """Starts at the first request, and again after a request that ended it. It serves one request at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def send_request(self, body: bytes, sample_size: int | None, cpu_seconds: float) -> PdfResult:
        with self._lock:
            process = self._process if self._process and self._process.poll() is None else self._start()
            try:
                _send_message(cast(IO[bytes], process.stdin), (body, sample_size, cpu_seconds))
                return cast(PdfResult, pickle.load(cast(IO[bytes], process.stdout)))
            except EOFError, BrokenPipeError, pickle.UnpicklingError:
                exit_code = process.wait()
                self.stop()
                return PdfResult(error=_explain_exit(exit_code, cpu_seconds))
            except BaseException:
                # The response to an interrupted request must not answer the next one.
                self.stop()
                raise

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError), process:
                pass

    def _start(self) -> subprocess.Popen[bytes]:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD_SOURCE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            pickle.load(cast(IO[bytes], self._process.stdout))
        except EOFError:
            raise OSError("The process that reads PDFs did not start. Check that pypdfium2 is installed.") from None
        return self._process


# A forked worker must not share its parent's pipes.
_children_by_parent_id: dict[int, _ChildProcess] = {}


def read_pdf(body: bytes, *, sample_size: int | None = None, cpu_seconds: float = MAX_PDF_CPU_SECONDS) -> PdfResult:
    """Return the content and the metadata of the PDF `body`. A defect of the file is the result's `error`.

    With `sample_size`, the content is that of at most so many evenly spaced pages.
    """
    if len(body) > MAX_PDF_BYTES:
        return PdfResult(error=PdfError("too_large", f"it has over {MAX_PDF_BYTES:,} bytes"))
    child = _children_by_parent_id.get(os.getpid()) or _children_by_parent_id.setdefault(os.getpid(), _ChildProcess())
    return child.send_request(body, sample_size, cpu_seconds)


def extract_pdf(body: bytes) -> Content:
    """Return the content of the PDF `body`, or raise `PdfError`."""
    result = read_pdf(body)
    if result.error:
        raise result.error
    rights = read_pdf_rights((), None, is_tdm_reserved=bool(result.is_tdm_reserved))
    result.content.opt_outs = rights.list_signal_names()
    return result.content


def serve_requests() -> None:
    """The main function of the child process. It returns when the parent closes the pipe."""
    import resource

    from vernacorpus_core.text.pdf.document import parse_pdf

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The hard limit may be lower already, and macOS refuses this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (MAX_PDF_MEMORY_BYTES, MAX_PDF_MEMORY_BYTES))
    with suppress(EOFError, BrokenPipeError):
        _send_message(sys.stdout.buffer, "ready")
        while True:
            body, sample_size, cpu_seconds = pickle.load(sys.stdin.buffer)
            # The default action of SIGPROF ends the process, even inside PDFium.
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            result = parse_pdf(body, sample_size)
            signal.setitimer(signal.ITIMER_PROF, 0)
            _send_message(sys.stdout.buffer, result)


def _send_message(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _explain_exit(exit_code: int, cpu_seconds: float) -> PdfError:
    if exit_code == -signal.SIGPROF:
        return PdfError("too_large", f"reading it takes over {cpu_seconds:g} seconds of CPU time")
    if exit_code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
        # Another process sent this signal, so it says nothing about the file, and must not be cached as its result.
        raise OSError(f"The process that reads PDFs was killed by signal {-exit_code}.")
    return PdfError("worker_crash", f"the PDF engine crashed or ran out of memory, with exit code {exit_code}")
