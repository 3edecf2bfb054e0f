"""Measures what `render: auto` decides on real pages, and its CPU time relative to parsing. Makes no request.

Usage: python benchmarks/render_choice.py [DATA_DIRECTORY]
"""

import asyncio
import sys
import time
from collections import Counter
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from vernacorpus_core.plan.locales import parse_locale
from vernacorpus_core.text.langid import identify
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_crawler.browser.consent import is_consent_screen
from vernacorpus_crawler.browser.content_summary import summarize_sparse_page
from vernacorpus_crawler.browser.render_policy import RenderPolicy
from vernacorpus_crawler.browser.resources import ScriptCache
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import build_response
from vernacorpus_crawler.frontier.entry import FrontierEntry

# An empty `script` keeps the policy from fetching script files.
SITE_STATES = {"known site": {"searched": 100, "script": ""}, "new site": {"script": ""}}


async def measure_decisions(data_directory):
    decision_counts = Counter()
    cpu_seconds = Counter()
    with (data_directory / "extraction/pages.warc.gz").open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type != "response":
                continue
            url = record.rec_headers["WARC-Target-URI"]
            response = build_response(url, 200, [], record.content_stream().read())
            start_time = time.process_time()
            tree = parse_html(response.body, record.http_headers["Content-Type"])
            cpu_seconds["parsing"] += time.process_time() - start_time
            # The target language is the page's own.
            language = identify(tree.main_text()).language
            locale = parse_locale("en" if language == "und" else language)
            policy = RenderPolicy(None, ScriptCache(), Identity(str(locale), "", "", "Europe/Warsaw"), locale)
            entry = FrontierEntry(url=url, locale=str(locale))
            for state_name, site_state in SITE_STATES.items():
                start_time = time.process_time()
                summary = summarize_sparse_page(tree)
                reason = await policy.get_render_reason(entry, response, tree, summary, dict(site_state))
                is_consent = summary and is_consent_screen(tree, summary)
                cpu_seconds[f"deciding, {state_name}"] += time.process_time() - start_time
            if reason:
                decision_counts[f"render: {reason}"] += 1
            else:
                decision_counts["consent screen" if is_consent else "plain"] += 1
    print(dict(decision_counts))
    for step_name, seconds in cpu_seconds.items():
        print(f"{step_name}: {1000 * seconds / decision_counts.total():.3f} ms of CPU per page")


if __name__ == "__main__":
    asyncio.run(measure_decisions(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")))
