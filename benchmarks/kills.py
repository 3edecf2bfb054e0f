"""Kills a crawl of the Debian handbook 20 times at random, and compares its corpus with that of an undisturbed crawl.

python benchmarks/kills.py [--seed 0]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from crawling import LoopbackSite, read_stored_urls, run_crawl, start_crawl, wait_until
from support import read_corpus, run_cli, write_plan

HANDBOOK_DIRECTORY = Path("/usr/share/doc/debian-handbook/html")
LOCALES = ("de-DE", "es-ES", "pt-BR", "ja-JP")
KILL_COUNT = 20
DELAY_SECONDS = 0.05
# This share of the kills does not wait for a request, so that it can hit the start-up and the recovery.
EARLY_KILL_SHARE = 0.2
# These columns say when and where a page was stored.
STORAGE_COLUMNS = {"date", "file_path", "offset"}


def build_corpus(plan: Path, workspace: Path) -> list[dict]:
    run_cli("curate", plan, "--workspace", workspace, "--workers", 1).check_returncode()
    rows = ({column: row[column] for column in row.keys() - STORAGE_COLUMNS} for row in read_corpus(workspace))
    return sorted(rows, key=lambda row: row["id"])


def start_and_kill_crawl(plan: Path, workspace: Path, site: LoopbackSite, rng: random.Random) -> None:
    process = start_crawl(plan, workspace)
    request_count = len(site.log)
    if rng.random() > EARLY_KILL_SHARE:
        wait_until(lambda: len(site.log) > request_count)
    time.sleep(rng.uniform(0, 2.5))
    if process.poll() is not None:
        sys.exit(f"The crawl ended before it was killed: {process.stdout.read()}")
    process.kill()
    process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    rng = random.Random(parser.parse_args().seed)
    paths = [path for tag in LOCALES for path in (HANDBOOK_DIRECTORY / tag).glob("*.html")]
    site = LoopbackSite(
        {f"/{path.relative_to(HANDBOOK_DIRECTORY)}": path.read_text(encoding="utf-8") for path in paths}
    )
    locales = {tag: {"target": {"documents": "1M"}, "seeds": [f"{site.url}/{tag}/index.html"]} for tag in LOCALES}
    with tempfile.TemporaryDirectory() as directory:
        plan = write_plan(directory, locales, crawl={"delay": DELAY_SECONDS})
        reference_workspace = Path(directory, "reference")
        killed_workspace = Path(directory, "killed")
        run_crawl(plan, reference_workspace)
        site.log.clear()
        for _ in range(KILL_COUNT):
            start_and_kill_crawl(plan, killed_workspace, site, rng)
        killed_request_count = len(site.log)
        run_crawl(plan, killed_workspace)
        warc_paths = killed_workspace.glob("warc/*.warc.gz")
        subprocess.run([sys.executable, "-m", "warcio.cli", "check", *warc_paths], check=True)
        expected_urls = read_stored_urls(reference_workspace)
        actual_urls = read_stored_urls(killed_workspace)
        expected_rows = build_corpus(plan, reference_workspace)
        actual_rows = build_corpus(plan, killed_workspace)

    min_interval = site.get_min_request_interval()
    is_corpus_equal = actual_rows == expected_rows
    print(f"{KILL_COUNT} kills in the first {killed_request_count} of {len(site.log)} requests")
    print(f"minimum interval between requests: {min_interval:.3f} s")
    print(f"pages: {len(expected_urls)} undisturbed, {len(actual_urls)} killed")
    print(f"documents: {len(expected_rows)} undisturbed, {len(actual_rows)} killed, equal: {is_corpus_equal}")
    differing_columns = {
        column
        for expected, actual in zip(expected_rows, actual_rows, strict=False)
        for column in expected
        if expected[column] != actual[column]
    }
    if differing_columns:
        print(f"columns that differ: {sorted(differing_columns)}")
    sys.exit(not is_corpus_equal or actual_urls != expected_urls or min_interval < DELAY_SECONDS)


if __name__ == "__main__":
    main()
