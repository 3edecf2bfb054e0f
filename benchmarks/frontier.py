"""Measures how the frontier's operations scale from 50,000 queued URLs to 5 million, and a crawl's memory with those.

    python benchmarks/frontier.py [--urls 5000000] [--only sqlite|postgresql]

Each host has 50 URLs. Times are medians. The crawl goes through a proxy on loopback that responds for every host.
Exits with 1 if an operation takes over twice as long on the large frontier, or if the crawler uses over 500 MB.
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import psutil
from crawling import LoopbackSite, make_page, read_crawl_status, start_crawl
from postgres import run_postgres
from support import write_plan

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.database import Database, parse_address
from vernacorpus_crawler.frontier.entry import FrontierEntry, UrlResult
from vernacorpus_crawler.frontier.store import Frontier

SMALL_URL_COUNT = 50_000
URLS_PER_HOST = 50
ROUND_COUNT = 200
CRAWLED_PAGE_COUNT = 5000
MIN_SCORES = {"pl": 0.0}
MAX_SLOWDOWN = 2
MAX_MEMORY_MEGABYTES = 500


class ArticlePages(dict):
    """Has a page for every article URL."""

    def get(self, url):
        return make_page() if "/artykul-" in url else None


@dataclass
class FrontierBenchmark:
    plan_path: Path
    frontier: Frontier
    host_count: int
    seconds_by_operation: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    async def run_round(self, rng: random.Random) -> None:
        """Do what a crawl does for one site. The site is random, so that its rows are unlikely to be cached."""
        frontier = self.frontier
        host_index = rng.randrange(self.host_count)
        queue = make_entry(host_index, 0).queue
        with self.time_operation("rescore"):
            frontier.set_scores({queue: 1.0})
            await flush_discoveries(frontier)
        with self.time_operation("lease"):
            (lease,) = await frontier.lease_sites(MIN_SCORES, 1)
        with self.time_operation("take 10"):
            (best_queue,) = await frontier.find_best_queues(lease.politeness_domain, MIN_SCORES)
            entries = await frontier.take_entries(best_queue, 10)
        link_hosts = [host_index] * 45 + [rng.randrange(self.host_count) for _ in range(5)]
        links = [make_entry(link_host, rng.getrandbits(40)) for link_host in link_hosts]
        with self.time_operation("add 50"):
            frontier.add_entries(links)
            await flush_discoveries(frontier)
        for entry in entries:
            frontier.finish_entry(UrlResult(entry=entry, state="skipped", reason="http_404"))
        frontier.set_scores({queue: 0.4})
        lease.is_finished = True
        with self.time_operation("commit"):
            await frontier.commit(None, lambda domain: 0.0)
        with self.time_operation("has pending"):
            await frontier.has_pending_urls(MIN_SCORES)

    @contextmanager
    def time_operation(self, name: str) -> Iterator[None]:
        started_at = time.perf_counter()
        yield
        self.seconds_by_operation[name].append(time.perf_counter() - started_at)

    def get_median_milliseconds(self, operation: str) -> float:
        return 1000 * statistics.median(self.seconds_by_operation[operation])


async def flush_discoveries(frontier: Frontier) -> None:
    """Every query first writes the buffered entries and scores, and this one does nothing else."""
    await frontier.has_pending_urls({})


def make_entry(host_index: int, article_number: int) -> FrontierEntry:
    seed = f"http://gazeta{host_index}.test/"
    url = f"{seed}wiadomosci/artykul-{article_number}.html"
    return FrontierEntry(url=url, locale="pl", scope=seed, depth=1, parent=seed, seed=seed, seed_origin="plan")


async def create_benchmark(directory: Path, url_count: int, address: str | None, proxy_url: str) -> FrontierBenchmark:
    directory.mkdir()
    locales = {"pl": {"target": {"documents": "100M"}, "seeds": ["http://gazeta0.test/"]}}
    crawl = {"delay": 0.05, "render": "never", "max_pages": CRAWLED_PAGE_COUNT + 10 * ROUND_COUNT}
    plan_path = write_plan(directory, locales, name=directory.name, proxy=proxy_url, exit_check="off", crawl=crawl)
    workspace = Workspace.from_plan(load_plan(plan_path), directory)
    frontier = Frontier(Database.open(workspace, directory.name, parse_address(address)), MIN_SCORES, delay=0)
    host_count = url_count // URLS_PER_HOST
    frontier.add_entries(make_entry(host, article) for host in range(host_count) for article in range(URLS_PER_HOST))
    await flush_discoveries(frontier)
    return FrontierBenchmark(plan_path=plan_path, frontier=frontier, host_count=host_count)


def measure_crawl_megabytes(plan_path: Path, address: str | None) -> float:
    """Crawl the frontier, and return the peak resident memory."""
    process = start_crawl(plan_path, plan_path.parent, *(("--frontier", address) if address else ()))
    monitored_process = psutil.Process(process.pid)
    peak_bytes = 0
    while process.poll() is None:
        peak_bytes = max(peak_bytes, monitored_process.memory_info().rss)
        time.sleep(0.02)
    stored_count = read_crawl_status(plan_path.parent, "pl")["stored"]
    if process.returncode or stored_count < CRAWLED_PAGE_COUNT:
        sys.exit(f"The crawl stored {stored_count} pages: {process.stdout.read()}")
    return peak_bytes / 1e6


async def measure_database(directory: Path, url_count: int, address: str | None, proxy_url: str) -> bool:
    """Print the results for one database, and return whether they are within the limits."""
    small = await create_benchmark(directory / "small", SMALL_URL_COUNT, address, proxy_url)
    large = await create_benchmark(directory / "large", url_count, address, proxy_url)
    rng = random.Random(0)
    with closing(small.frontier), closing(large.frontier):
        # The rounds alternate, so that both frontiers run under the same load.
        for _ in range(ROUND_COUNT):
            await small.run_round(rng)
            await large.run_round(rng)
    slowdowns = []
    for operation in small.seconds_by_operation:
        small_milliseconds = small.get_median_milliseconds(operation)
        large_milliseconds = large.get_median_milliseconds(operation)
        slowdowns.append(large_milliseconds / small_milliseconds)
        print(
            f"  {operation:11} {small_milliseconds:6.2f} ms at {SMALL_URL_COUNT:,} "
            f"{large_milliseconds:6.2f} ms at {url_count:,}  {slowdowns[-1]:.2f}x"
        )
    peak_megabytes = measure_crawl_megabytes(large.plan_path, address)
    print(f"  worst {max(slowdowns):.2f}x; the crawler peaks at {peak_megabytes:.0f} MB", flush=True)
    return max(slowdowns) <= MAX_SLOWDOWN and peak_megabytes < MAX_MEMORY_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--urls", type=int, default=5_000_000)
    parser.add_argument("--only", choices=("sqlite", "postgresql"))
    options = parser.parse_args()
    proxy = LoopbackSite(ArticlePages())
    results = []
    for database_name in [options.only] if options.only else ["sqlite", "postgresql"]:
        print(database_name, flush=True)
        with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
            address = stack.enter_context(run_postgres()).address if database_name == "postgresql" else None
            results.append(asyncio.run(measure_database(Path(directory), options.urls, address, proxy.url)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
