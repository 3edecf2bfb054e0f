"""Runs and reports one crawl of a loopback server, for the crawl benchmarks."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inputs import write_plan
from timing import CORES, Timing, time_python


class CrawlRun(NamedTuple):
    page_count: int
    timing: Timing


def run_crawl(
    directory: Path,
    origin: str,
    seeds_by_locale: dict[str, list[str]],
    *,
    profile: Path | None = None,
    cores: Sequence[int] = CORES[-1:],
    **plan_keys: object,
) -> CrawlRun:
    """Crawl into a new workspace under `directory`. `origin` is the proxy, so no URL in a page is ever contacted."""
    workspace = Path(tempfile.mkdtemp(dir=directory))
    locales = {tag: {"target": {"documents": "1M"}, "seeds": seeds} for tag, seeds in seeds_by_locale.items()}
    plan = write_plan(workspace / "plan.yaml", locales, proxy=origin, exit_check="off", **plan_keys)
    profiler = ("-m", "cProfile", "-o", profile) if profile else ()
    timing = time_python(*profiler, "-m", "vernacorpus", "crawl", plan, "--workspace", workspace, cores=cores)
    status = json.loads((workspace / "crawl/status.json").read_text())
    return CrawlRun(page_count=sum(locale["stored"] for locale in status["locales"].values()), timing=timing)


def report_runs(name: str, runs: list[CrawlRun]) -> tuple[float, float]:
    """Print and return the median pages per second and the median milliseconds of CPU per page."""
    rate = statistics.median(run.page_count / run.timing.wall_seconds for run in runs)
    cpu_ms = statistics.median(1000 * run.timing.cpu_seconds / run.page_count for run in runs)
    print(f"  {name:13} {runs[0].page_count:6,} pages {rate:6.1f} pages/s {cpu_ms:6.2f} ms of CPU a page")
    return rate, cpu_ms
