"""Measures the wall time, CPU time and peak memory of a whole process."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CORES = sorted(os.sched_getaffinity(0))


class Timing(NamedTuple):
    output: str
    wall_seconds: float
    cpu_seconds: float
    # The peak resident memory of the largest process.
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.wall_seconds:7.2f} s {self.cpu_seconds:7.2f} s of CPU {self.peak_megabytes:6.0f} MB"


# Each timing with its label.
type Timings = Iterator[tuple[str, Timing]]


def time_python(*arguments: object, python: object = sys.executable, cores: Sequence[int] = CORES[-1:]) -> Timing:
    """Run `python` with `arguments` on `cores`. Exit if it fails, except for the exit code 1 of `coverage`."""
    # A child inherits its parent's peak memory, so a small intermediate process starts it.
    launcher = [sys.executable, "-S", __file__, ",".join(map(str, cores))]
    command_line = [*launcher, str(python), *map(str, arguments)]
    result = subprocess.run(command_line, capture_output=True, text=True, check=False)
    errors, _, measurements = result.stderr.rpartition("\n")
    is_unmet_plan = result.returncode == 1 and "coverage" in arguments and result.stdout
    if result.returncode and not is_unmet_plan:
        sys.exit(errors)
    wall_seconds, cpu_seconds, peak_megabytes = map(float, measurements.split())
    return Timing(
        output=result.stdout, wall_seconds=wall_seconds, cpu_seconds=cpu_seconds, peak_megabytes=peak_megabytes
    )


def time_vernacorpus(*arguments: object, cores: Sequence[int] = CORES[-1:]) -> Timing:
    return time_python("-m", "vernacorpus", *arguments, cores=cores)


def time_api_call(call: str, path: Path) -> Timing:
    """Time `vernacorpus.<call>` in a new process, in which `data` is the content of `path`."""
    return time_python(
        "-c", f"import sys, vernacorpus; data = open(sys.argv[1], 'rb').read(); vernacorpus.{call}", path
    )


def compile_bytecode() -> None:
    for directory in ("vernacorpus", "crawler", "curation", "core"):
        compileall.compile_dir(ROOT / directory, quiet=1)


if __name__ == "__main__":
    os.sched_setaffinity(0, map(int, sys.argv[1].split(",")))
    start_time = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    wall_seconds = time.perf_counter() - start_time
    print(f"\n{wall_seconds} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024}", end="", file=sys.stderr)
    sys.exit(os.waitstatus_to_exitcode(status))
