"""Compares `extract`, called on one page at a time, with trafilatura's.

    python benchmarks/extraction_speed.py [DATA] --peer VENV [--warc FILE]

Each side runs in a new process on one core. Its CPU time includes the import and the first call, which loads the
models, but not the reading of the pages.
"""

import argparse
import pickle
import tempfile
from pathlib import Path

from inputs import DEFAULT_DATA, read_html_responses, write_all_pages
from timing import compile_bytecode, time_python

PROGRAM = """
import pickle, sys, time
with open(sys.argv[1], "rb") as file:
    pages = pickle.load(file)
start_time = time.process_time()
import {module}
for url, content_type, body in pages:
    {call}
print(time.process_time() - start_time)
"""
CALLS = {
    "vernacorpus": "vernacorpus.extract(body, url=url, content_type=content_type).text",
    "trafilatura": "trafilatura.extract(body, include_comments=False)",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--peer", type=Path, required=True, help="a virtual environment with trafilatura")
    parser.add_argument("--warc", type=Path, help="the pages to time; default: all real pages in DATA")
    options = parser.parse_args()
    compile_bytecode()
    milliseconds = {}
    with tempfile.TemporaryDirectory() as directory:
        pages = list(read_html_responses(options.warc or write_all_pages(options.data, Path(directory))))
        pages_path = Path(directory, "pages.pickle")
        pages_path.write_bytes(pickle.dumps(pages))
        for module, call in CALLS.items():
            interpreter = {"python": options.peer / "bin/python"} if module == "trafilatura" else {}
            timing = time_python("-c", PROGRAM.format(module=module, call=call), pages_path, **interpreter)
            milliseconds[module] = 1000 * float(timing.output) / len(pages)
            print(f"  {module} {milliseconds[module]:6.2f} ms for each of {len(pages):,} pages")
    print(f"extract on one page: {milliseconds['trafilatura'] / milliseconds['vernacorpus']:.1f}x trafilatura")


if __name__ == "__main__":
    main()
