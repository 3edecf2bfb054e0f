"""The cases of `sizes.py` for optional features. Each runs once as a command and once as a Python function."""

import json
import random
import shutil
import sys
from collections.abc import Iterable
from html import escape
from itertools import batched, islice
from pathlib import Path

from inputs import generate_news_texts, read_news_sentences, render_page, write_plan, write_warc
from timing import ROOT, Timings, time_api_call, time_python, time_vernacorpus

from vernacorpus.demo_web.servers import WebRequest, WebResponse, serve_country_proxy, serve_web

sys.path.append(str(ROOT / "tests"))
from pdf_files import draw_lines, make_pdf, wrap_text

_TEXT_COUNT = 150
_TEXTS_PER_SITE = 5
_LINES_PER_PDF_PAGE = 50
_PAGE_URL = "https://a.example/"
_HTML_TYPE = "text/html; charset=utf-8"
_TAGGER_SOURCE = "def score_length(documents):\n    return [len(document.text) for document in documents]\n"


def time_both_interfaces(label: str, command: str, plan: Path, **options: object) -> Timings:
    """Time `command` on the workspace `cli` beside `plan`, and its Python function on the workspace `api`."""
    arguments = [argument for name, value in options.items() for argument in (f"--{name}", value)]
    yield f"{command}, {label}", time_vernacorpus(command, plan, "--workspace", plan.parent / "cli", *arguments)
    keywords = {name: str(value) for name, value in {"workspace": plan.parent / "api", **options}.items()}
    yield "  in Python", time_python("-c", f"import vernacorpus; vernacorpus.{command}({str(plan)!r}, **{keywords!r})")


def prepare_workspaces(plan: Path, *arguments: object) -> None:
    """Curate once, and give both interfaces the result."""
    time_vernacorpus("curate", plan, "--workspace", plan.parent / "cli", *arguments)
    shutil.copytree(plan.parent / "cli", plan.parent / "api")


def make_url(index: int) -> str:
    return f"http://site{index // _TEXTS_PER_SITE}.example/{index}"


def write_texts(path: Path, texts: Iterable[str], first_index: int = 0) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for index, text in enumerate(texts, first_index):
            print(json.dumps({"url": make_url(index), "text": text}, ensure_ascii=False), file=file)
    return path


def write_polish_texts(data_directory: Path, directory: Path, count: int) -> Path:
    return write_texts(directory / "in.jsonl", generate_news_texts(data_directory, ["pol"], count))


def time_pdf(data_directory: Path, directory: Path, scale: int) -> Timings:
    page_count = 15 * scale
    texts = generate_news_texts(data_directory, ["eng"], 2 * page_count)
    lines = wrap_text("\n".join(texts).encode("ascii", "ignore").decode())
    pages = islice(batched(lines, _LINES_PER_PDF_PAGE, strict=False), page_count)
    pdf = directory / "in.pdf"
    pdf.write_bytes(make_pdf([draw_lines(page_lines) for page_lines in pages]))
    plan = write_plan(directory / "plan.yaml", ["en"], filters="off")
    yield (
        f"curate, a PDF of {page_count} pages",
        time_vernacorpus("curate", plan, "--workspace", directory / "w", "--input", pdf),
    )
    yield "  extract, in Python", time_api_call(f"extract(data, url={_PAGE_URL!r})", pdf)


def render_structured_section(text: str) -> str:
    """Return the eight paragraphs of `text` as a heading, prose, a list, a table and a quotation."""
    heading, *paragraphs = map(escape, text.splitlines())
    return (
        f"<h2>{heading[:40]}</h2><p>{paragraphs[0]}<p>{paragraphs[1]}<ol><li>{paragraphs[2]}<li>{paragraphs[3]}</ol>"
        f"<table><tr><th>A<th>B<tr><td>{paragraphs[4]}<td>{paragraphs[5]}</table>"
        f"<blockquote>{paragraphs[6]}</blockquote>"
    )


def time_markdown(data_directory: Path, directory: Path, scale: int) -> Timings:
    sections = list(map(render_structured_section, generate_news_texts(data_directory, ["pol"], 100 * scale)))
    responses = (
        (make_url(index), _HTML_TYPE, f"<article>{section}</article>".encode())
        for index, section in enumerate(sections)
    )
    plan = write_plan(directory / "plan.yaml", ["pl"], text_format="markdown")
    arguments = (plan, "--workspace", directory / "w", "--input", write_warc(directory / "in.warc.gz", responses))
    yield f"curate, {len(sections):,} pages to Markdown", time_vernacorpus("curate", *arguments)
    (directory / "page").write_text(f"<article>{''.join(sections)}</article>", encoding="utf-8")
    yield "  as one page, in Python", time_api_call(f"extract(data, url={_PAGE_URL!r}).markdown", directory / "page")


def time_regions(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    texts = generate_news_texts(data_directory, ["spa", "por"], count // 2)
    plan = write_plan(directory / "plan.yaml", ["es-ES", "es-MX", "es-AR", "es", "pt-BR", "pt-PT", "pt"])
    input_path = write_texts(directory / "in.jsonl", texts)
    yield from time_both_interfaces(f"{count:,} texts in five regions", "curate", plan, input=input_path)


def time_taggers(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    words = " ".join(read_news_sentences(data_directory)["pol"]).split()
    words = [word for word in words if word.isalpha()]
    rng = random.Random(0)
    entries = (" ".join(rng.sample(words, rng.randint(1, 3))) for _ in range(5000 * scale))
    (directory / "words.txt").write_text("\n".join(entries), encoding="utf-8")
    (directory / "bench_taggers.py").write_text(_TAGGER_SOURCE)
    taggers = {"length": "bench_taggers:score_length", "listed": {"words": "words.txt"}}
    plan = write_plan(directory / "plan.yaml", ["pl"], taggers=taggers, filters={"min_length": "p10"})
    input_path = write_polish_texts(data_directory, directory, count)
    yield from time_both_interfaces(f"{count:,} texts with two taggers", "curate", plan, input=input_path)


def write_evaluation_set(data_directory: Path, path: Path, row_count: int) -> Path:
    """Each row is 20 random words, so it matches no document."""
    words = " ".join(read_news_sentences(data_directory)["pol"]).split()
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(row_count):
            print(json.dumps({"question": " ".join(rng.choices(words, k=20))}, ensure_ascii=False), file=file)
    return path


def time_decontamination(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    write_evaluation_set(data_directory, directory / "test.jsonl", 1000 * scale)
    plan = write_plan(directory / "plan.yaml", ["pl"], decontaminate=["test.jsonl"])
    input_path = write_polish_texts(data_directory, directory, count)
    yield from time_both_interfaces(f"{count:,} texts, {1000 * scale:,} test items", "curate", plan, input=input_path)


def time_large_evaluation_set(data_directory: Path, directory: Path, scale: int) -> Timings:
    row_count = 30_000 * scale
    write_evaluation_set(data_directory, directory / "test.jsonl", row_count)
    plan = write_plan(directory / "plan.yaml", ["pl"], decontaminate=["test.jsonl"])
    arguments = (plan, "--workspace", directory / "w", "--input", write_polish_texts(data_directory, directory, 10))
    yield f"curate, 10 texts, {row_count:,} test items", time_vernacorpus("curate", *arguments)


def time_all_locales(data_directory: Path, directory: Path, scale: int) -> Timings:
    languages = random.Random(0).sample(sorted(read_news_sentences(data_directory)), 10 * scale)
    input_path = write_texts(directory / "in.jsonl", generate_news_texts(data_directory, languages, 8))
    plan = write_plan(directory / "plan.yaml", "all")
    yield from time_both_interfaces(f"all of {len(languages)} languages", "curate", plan, input=input_path)


def time_releases(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    texts = list(generate_news_texts(data_directory, ["pol"], count + count // 10))
    plan = write_plan(directory / "plan.yaml", ["pl"], mix={"validation": 0.1})
    prepare_workspaces(plan, "--input", write_texts(directory / "first.jsonl", texts[:count]))
    yield from time_both_interfaces(f"a release of {count:,} texts", "mix", plan, release="first")
    write_plan(plan, ["pl"], mix={"validation": 0.1}, exclude=["site0.example"])
    input_path = write_texts(directory / "second.jsonl", texts[count:], first_index=count)
    yield from time_both_interfaces("10% more after the release", "curate", plan, input=input_path)
    yield from time_both_interfaces("the changes since the release", "mix", plan, since="first")


def serve_site_files(request: WebRequest) -> WebResponse:
    """Every tenth site opts out."""
    if request.path == "/robots.txt" and request.host.endswith("0.example"):
        return WebResponse(b"User-agent: GPTBot\nDisallow: /\n", headers={"Content-Type": "text/plain"})
    return WebResponse(status=404)


def time_audit(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    # The proxy passes the requests for every host to the local server.
    with serve_web(serve_site_files) as web_port, serve_country_proxy(web_port, password="bench") as proxy_port:
        proxy = f"http://bench-country-pl:bench@127.0.0.1:{proxy_port}"
        plan = write_plan(directory / "plan.yaml", ["pl"], proxy=proxy, exit_check="off", crawl={"delay": 0})
        prepare_workspaces(plan, "--input", write_polish_texts(data_directory, directory, count))
        yield from time_both_interfaces(f"{count // _TEXTS_PER_SITE} sites", "audit", plan)
    assert "ai-crawler" in (directory / "api/audit.json").read_text(), "the audit found no opt-out"


def time_purge(data_directory: Path, directory: Path, scale: int) -> Timings:
    count = _TEXT_COUNT * scale
    texts = generate_news_texts(data_directory, ["pol"], count)
    responses = ((make_url(index), _HTML_TYPE, render_page(text)) for index, text in enumerate(texts))
    original_size = write_warc(directory / "cli/warc/pages.warc.gz", responses).stat().st_size
    plan = write_plan(directory / "plan.yaml", ["pl"])
    prepare_workspaces(plan)
    write_plan(plan, ["pl"], exclude=[f"site{index}.example" for index in range(0, count // _TEXTS_PER_SITE, 10)])
    yield from time_both_interfaces(f"a tenth of {count:,} pages", "purge", plan)
    assert (directory / "api/warc/pages.warc.gz").stat().st_size < original_size, "the purge deleted no record"


FEATURE_CASES = {
    "pdf": time_pdf,
    "markdown": time_markdown,
    "regions": time_regions,
    "taggers": time_taggers,
    "decontamination": time_decontamination,
    "large_evaluation_set": time_large_evaluation_set,
    "all_locales": time_all_locales,
    "releases": time_releases,
    "audit": time_audit,
    "purge": time_purge,
}
