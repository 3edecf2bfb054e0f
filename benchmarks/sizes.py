"""Times every command and Python function on an input and on one ten times as large, each as a process on one core.

python benchmarks/sizes.py [DATA] [--only NAME...] [--scales 1 10]

`--only features` selects all cases of feature_cases.py.
The `pathological_pages` rows exit with an error if a page under 10 MB needs over 10 s of CPU time or 2 GB of memory.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

from feature_cases import FEATURE_CASES
from inputs import DEFAULT_DATA, generate_news_texts, render_page, write_plan, write_warc
from timing import ROOT, Timing, Timings, compile_bytecode, time_api_call, time_vernacorpus

from vernacorpus.demo_web.servers import WebRequest, WebResponse, serve_web

sys.path.append(str(ROOT / "tests"))
from korean_blog import make_image

LOCALES = """af am ar az be bg bn ca cs cy da de el en es et eu fa fi fr ga gl gu ha he hi hr hu hy id ig is it ja ka kk
km kn ko ky lo lt lv mk ml mn mr ms mt my nb ne nl pa pl ps pt ro ru si sk sl so sq sr sv sw ta te tg th tr uk ur uz vi
yo zh en-GB en-US en-IN en-AU es-MX es-AR es-ES es-CO es-CL pt-BR pt-PT fr-FR fr-CA fr-BE de-DE de-AT de-CH ar-EG ar-SA
ar-MA zh-TW zh-CN""".split()
MAX_PAGE_CPU_SECONDS = 10
MAX_PAGE_MEGABYTES = 2048
PAGE_URL = "https://a.example/"
SENTENCE = "Rada miasta przyjęła wczoraj budżet na przyszły rok. "
# Each page is an article followed by (template, unit, count): `count` copies of the unit replace {run} in the template,
# and a counter replaces {n} in the unit. A count of None fills 9.5 MB. Explicit counts are near a size limit.
PATHOLOGICAL_PAGES = {
    "question marks": ("<p>{run}", "?", 2_490_000),
    "combining marks": ("<p>a{run}", "\u0301\u0316", None),
    "two-digit numbers": ("<p>{run}", "12 34 56 ", 277_000),
    "one-letter words": ("<p>{run}", "a ", 2_490_000),
    "one run of digits": ("<p>{run}", "1", 2_490_000),
    "digits, refused": ("<p>{run}", "1", None),
    "one run of letters": ("<p>{run}", "a", None),
    "mojibake": ("<p>{run}", "Ã©tÃ© ", None),
    "mojibake paragraphs": ("{run}", "<p>{n} " + "Ã©tÃ© " * 5, 99_000),
    "lines of code": ("<pre>{run}", "a\n", 2_490_000),
    "slashes in hreflang": ("<link rel=alternate hreflang=de href='https://a.example/{run}x'>", "/", None),
    "<p>a, refused": ("{run}", "<p>a", None),
    "reopened elements, refused": ("<p>" + "".join(f"<b id={n}>" for n in range(20)) + "{run}", "<p>a", 249_000),
    "short blocks": ("{run}", "a{n}<p>b{n}</p>", 49_900),
    "paragraphs": ("{run}", "<p>{n} " + SENTENCE, 99_000),
    "nested elements": ("{run}", "<div>{n} " + SENTENCE, 99_000),
    "nested links": ("<a href=a><object>" * 250 + "{run}", SENTENCE, None),
    "attributes": ("<p {run}>a", "a{n}=1 ", None),
    "class names": ("<p class='{run}'>a", "aB", 1_490_000),
    "table rows": ("<table>{run}", "<tr><td>{n}<td>" + SENTENCE, 49_000),
    "table cells": ("<table><tr>{run}", "<td>{n} " + SENTENCE, 99_000),
    "JSON-LD": ("<script type=application/ld+json>{run}</script>", '{"@type": "a{n}"},', None),
    "links": ("{run}", "<a href=/{n}>a</a> ", 149_000),
    "hreflang links": ("{run}", "<link rel=alternate hreflang=de href=/{n}>", 149_000),
    "images": ("{run}<p>" + SENTENCE, "<img src=/{n}.jpg>", 149_000),
}


def time_page_curation(directory: Path, body: bytes) -> Timing:
    warc = write_warc(directory / "in.warc.gz", [(PAGE_URL, "text/html; charset=utf-8", body)])
    plan = write_plan(directory / "plan.yaml", ["pl"])
    return time_vernacorpus("curate", plan, "--workspace", tempfile.mkdtemp(dir=directory), "--input", warc)


def generate_jsonl_lines(data_directory: Path, languages: list[str], count: int) -> Iterator[str]:
    for index, text in enumerate(generate_news_texts(data_directory, languages, count // len(languages))):
        yield json.dumps({"url": f"https://site{index // 30}.example/{index}", "text": text}, ensure_ascii=False) + "\n"


def time_small_files(data_directory: Path, directory: Path, scale: int) -> Timings:
    (directory / "in").mkdir()
    for index, line in enumerate(generate_jsonl_lines(data_directory, ["pol"], 500 * scale)):
        (directory / f"in/{index}.jsonl").write_text(line)
    arguments = (write_plan(directory / "plan.yaml", ["pl"]), "--workspace", directory / "w")
    yield f"curate, {500 * scale:,} files", time_vernacorpus("curate", *arguments, "--input", directory / "in")
    yield "curate again", time_vernacorpus("curate", *arguments)


def time_one_file(data_directory: Path, directory: Path, scale: int) -> Timings:
    input_path = directory / "in.jsonl"
    with input_path.open("w") as file:
        file.writelines(generate_jsonl_lines(data_directory, ["pol", "fin", "vie", "spa"], 10_000 * scale))
    arguments = (write_plan(directory / "plan.yaml", ["pl", "fi", "vi", "es"]), "--workspace", directory / "w")
    yield f"curate, {10_000 * scale:,} texts in one file", time_vernacorpus("curate", *arguments, "--input", input_path)
    yield "coverage --html", time_vernacorpus("coverage", *arguments, "--html", directory / "report.html")
    yield "mix", time_vernacorpus("mix", *arguments)
    yield "mix --format jsonl", time_vernacorpus("mix", *arguments, "--format", "jsonl")
    yield "explain", time_vernacorpus("explain", *arguments, "https://site1.example/31")
    yield "review", time_vernacorpus("review", *arguments, "--locale", "pl")
    labels = [
        {"text": text if index % 2 else ", ".join(text.split()[:200:3]), "good": index % 2}
        for index, text in enumerate(generate_news_texts(data_directory, ["pol"], 300 * scale))
    ]
    (directory / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    options = ("--locale", "pl", "--labels", directory / "labels.jsonl")
    yield f"calibrate, {len(labels):,} labels", time_vernacorpus("calibrate", *arguments, *options)


def time_locales(data_directory: Path, directory: Path, scale: int) -> Timings:
    tags = LOCALES[: 10 * scale]
    texts = generate_news_texts(data_directory, ["deu", "ces", "amh", "ben"], 10)
    yield f"init, {len(tags)} locales", time_vernacorpus("init", *tags, "--output", directory / "new.yaml")
    with serve_web(make_site_handler([render_page(text) for text in texts])) as port:
        arguments = prepare_crawl_arguments(directory, port, tags)
        for command in ("seeds", "check", "run", "coverage"):
            yield command, time_vernacorpus(command, *arguments)


def time_large_page(data_directory: Path, directory: Path, scale: int) -> Timings:
    text = "\n".join(generate_news_texts(data_directory, ["pol"], 200 * scale))
    text = text.encode()[: 950_000 * scale].decode(errors="ignore")
    (directory / "text").write_text(text)
    (directory / "page").write_bytes(render_page(text))
    yield f"extract, {scale} MB", time_api_call(f"extract(data, url={PAGE_URL!r})", directory / "page")
    yield "identify", time_api_call("identify(data.decode())", directory / "text")
    yield "mask_pii", time_api_call("mask_pii(data.decode(), 'pl')", directory / "text")
    yield "curate", time_page_curation(directory, render_page(text))


def time_nesting(data_directory: Path, directory: Path, scale: int) -> Timings:
    (directory / "page").write_text("<div>Zdanie o niczym, ale po polsku. " * 1000 * scale)
    timing = time_api_call(f"extract(data, url={PAGE_URL!r})", directory / "page")
    yield f"extract, {1000 * scale:,} nested elements", timing


def time_pathological_pages(data_directory: Path, directory: Path, scale: int) -> Timings:
    article = "<p>" + "<p>".join(next(generate_news_texts(data_directory, ["pol"], 1)).split("\n"))
    names_over_limit = []
    for name, (template, unit, max_count) in PATHOLOGICAL_PAGES.items():
        count = (max_count or 9_500_000 // len(unit.replace("{n}", "123456").encode())) * scale // 10
        run = "".join(unit.replace("{n}", str(index)) for index in range(count))
        body = (article + template.replace("{run}", run)).encode()
        assert len(body) < 10_000_000, name
        timing = time_page_curation(directory, body)
        yield f"curate, {len(body) / 1e6:.1f} MB of {name}", timing
        if timing.cpu_seconds > MAX_PAGE_CPU_SECONDS or timing.peak_megabytes > MAX_PAGE_MEGABYTES:
            names_over_limit.append(name)
    if names_over_limit:
        sys.exit(f"These pages needed over {MAX_PAGE_CPU_SECONDS} s or {MAX_PAGE_MEGABYTES} MB: {names_over_limit}")


def time_sitemap(data_directory: Path, directory: Path, scale: int) -> Timings:
    serve_page = make_site_handler([render_page(text) for text in generate_news_texts(data_directory, ["pol"], 100)])

    def handle_request(request: WebRequest) -> WebResponse:
        if request.path != "/sitemap.xml":
            return serve_page(request)
        entries = "".join(f"<url><loc>http://{request.host}/{index}</loc></url>" for index in range(5000 * scale))
        return WebResponse(f"<urlset>{entries}</urlset>".encode(), 200, {"Content-Type": "application/xml"})

    with serve_web(handle_request) as port:
        arguments = prepare_crawl_arguments(directory, port, ["pl"], max_pages=200)
        yield f"crawl, 200 pages of a {5000 * scale:,}-URL sitemap", time_vernacorpus("crawl", *arguments)


def time_rendered(data_directory: Path, directory: Path, scale: int) -> Timings:
    texts = generate_news_texts(data_directory, ["pol"], 10 * scale)
    literals = (json.dumps(render_page(text).decode()) for text in texts)
    pages = [f"<div id=app></div><script>app.innerHTML = {literal}</script>".encode() for literal in literals]
    with serve_web(make_site_handler(pages)) as port:
        timing = time_vernacorpus("crawl", *prepare_crawl_arguments(directory, port, ["pl"], render="always"))
    assert f"{len(pages)} stored" in timing.output, timing.output
    yield f"crawl, {len(pages)} rendered pages", timing


def time_images(data_directory: Path, directory: Path, scale: int) -> Timings:
    rng = random.Random(0)
    responses = []
    for index, text in enumerate(generate_news_texts(data_directory, ["kor"], 200 * scale)):
        body = re.sub(rb"</p>", rb'</p><img src="/%d.jpg">' % index, render_page(text), count=1)
        origin = f"https://site{index}.example"
        responses.append((f"{origin}/", "text/html; charset=utf-8", body))
        responses.append((f"{origin}/{index}.jpg", "image/jpeg", make_image(rng.randrange(400, 800), 400, "JPEG")))
    arguments = (write_plan(directory / "plan.yaml", {"ko": {"recipe": "interleaved"}}), "--workspace", directory / "w")
    warc = write_warc(directory / "in.warc.gz", responses)
    yield f"curate, {200 * scale:,} pages with a picture", time_vernacorpus("curate", *arguments, "--input", warc)
    yield "mix", time_vernacorpus("mix", *arguments)


def make_site_handler(pages: list[bytes]) -> Callable[[WebRequest], WebResponse]:
    """Return a request handler that serves `pages` at /0, /1 and so on, each with a menu of links to the others."""
    menu = "<nav>" + "".join(f'<a href="/{index}">{index}</a>' for index in range(1, len(pages))) + "</nav>"

    def handle_request(request: WebRequest) -> WebResponse:
        page_name = request.path[1:] or "0"
        if not page_name.isdigit():
            return WebResponse(status=404)
        return WebResponse(pages[int(page_name) % len(pages)] + menu.encode())

    return handle_request


def prepare_crawl_arguments(directory: Path, port: int, tags: list[str], **overrides: object) -> tuple[object, ...]:
    """Write a plan that crawls the local `port`, and return the command-line arguments that select it."""
    locales = {tag: {"target": {"documents": 1000}, "seeds": [f"http://127.0.0.1:{port}/"]} for tag in tags}
    crawl_settings = {"delay": 0, "render": "never", **overrides}
    plan = write_plan(directory / "plan.yaml", locales, crawl=crawl_settings, langid="builtin")
    return plan, "--workspace", directory / "w"


BENCHMARKS = {
    "small_files": time_small_files,
    "one_file": time_one_file,
    "locales": time_locales,
    "large_page": time_large_page,
    "nesting": time_nesting,
    "sitemap": time_sitemap,
    "rendered": time_rendered,
    "pictures": time_images,
    "pathological_pages": time_pathological_pages,
    **FEATURE_CASES,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--only", nargs="+", choices=[*BENCHMARKS, "features"], default=BENCHMARKS)
    parser.add_argument("--scales", nargs="+", type=int, choices=range(1, 11), default=[1, 10])
    arguments = parser.parse_args()
    names = [name for choice in arguments.only for name in (FEATURE_CASES if choice == "features" else [choice])]
    compile_bytecode()
    print(f"{'--help':45}{time_vernacorpus('--help')}")
    for name, scale in product(names, arguments.scales):
        with tempfile.TemporaryDirectory() as directory:
            for label, timing in BENCHMARKS[name](arguments.data, Path(directory), scale):
                print(f"{label:45}{timing}", flush=True)


if __name__ == "__main__":
    main()
