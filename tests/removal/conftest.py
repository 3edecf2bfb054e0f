"""A crawled web whose content is removed through pages, frames, images and redirects."""

import base64
import gzip
import json
import re
import shutil

import pyarrow.parquet as pq
import pytest
from korean_blog import make_blog_page, make_image
from support import generate_documents, read_corpus, write_plan

import vernacorpus
from vernacorpus.demo_web import sites as demo_sites
from vernacorpus.demo_web.servers import WebResponse, serve_country_proxy, serve_web

# Each text and image has a name, by which tests say what they expect to find.
TEXT_NAMES = [
    *("kept", "gallery", "excluded_frame", "withdrawn_frame", "redirected_page"),
    *("excluded_page", "frame_of_excluded_page", "withdrawn_page", "frame_of_withdrawn_page"),
]
IMAGE_NAMES = [
    *("kept", "shared", "excluded_host", "withdrawn_host", "redirect_to_excluded", "redirect_to_withdrawn"),
    *("redirect_from_excluded", "excluded_page", "withdrawn_page", "excluded_frame", "withdrawn_frame"),
]
TEXTS = dict(zip(TEXT_NAMES, generate_documents("ko-KR", len(TEXT_NAMES)), strict=True))
IMAGES = {name: make_image(90 + index, 60) for index, name in enumerate(IMAGE_NAMES)}
SEEDS = ["http://kept.example/", "http://excluded.example/", "http://withdrawn.example/", "http://old.example/"]
REDIRECTS = {
    "old.example/": "http://new.example/",
    "kept.example/1.png": "http://excluded.example/redirect_to_excluded.png",
    "kept.example/2.png": "http://withdrawn.example/redirect_to_withdrawn.png",
    "excluded.example/3.png": "http://cdn.example/redirect_from_excluded.png",
}


def make_post(text_name, *image_urls, links=()):
    paragraphs = TEXTS[text_name].split("\n")
    images = [f'<img src="{url}">' for url in image_urls]
    navigation = "".join(f'<a href="{link}">글</a> ' for link in links)
    page = make_blog_page(paragraphs[0], *images, *paragraphs[1:])
    return page.replace(b"<article>", f"<nav>{navigation}</nav><article>".encode())


def make_shell(frame_url):
    return f'<html><body><iframe src="{frame_url}"></iframe></body></html>'.encode()


SHARED_IMAGE_URL = "http://cdn.example/shared.png"
GALLERY_IMAGE_URLS = [
    *("/kept.png", "/1.png", "/2.png", "http://excluded.example/3.png"),
    *("http://excluded.example/excluded_host.png", "http://withdrawn.example/withdrawn_host.png"),
]
PAGES = {
    "kept.example/": make_post("kept", SHARED_IMAGE_URL, links=["/gallery", "/first", "/second", "/third"]),
    "kept.example/gallery": make_post("gallery", *GALLERY_IMAGE_URLS),
    "kept.example/first": make_shell("/frames/excluded"),
    "kept.example/second": make_shell("/frames/withdrawn"),
    "kept.example/third": make_shell("/frames/withdrawn"),
    "kept.example/frames/excluded": make_post("excluded_frame", "http://cdn.example/excluded_frame.png"),
    "kept.example/frames/withdrawn": make_post("withdrawn_frame", "http://cdn.example/withdrawn_frame.png"),
    "new.example/": make_post("redirected_page", SHARED_IMAGE_URL),
    "excluded.example/": make_post(
        "excluded_page", "http://cdn.example/excluded_page.png", SHARED_IMAGE_URL, links=["/shell"]
    ),
    "excluded.example/shell": make_shell("/frame"),
    "excluded.example/frame": make_post("frame_of_excluded_page", SHARED_IMAGE_URL),
    "withdrawn.example/": make_post("withdrawn_page", "http://cdn.example/withdrawn_page.png", links=["/shell"]),
    "withdrawn.example/shell": make_shell("/frame"),
    "withdrawn.example/frame": make_post("frame_of_withdrawn_page", SHARED_IMAGE_URL),
}


def iter_values(value):
    """Yield each string and byte string in nested lists and dictionaries, as bytes."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_values(item)
    elif isinstance(value, str | bytes):
        yield value.encode() if isinstance(value, str) else value


def decode_file(path):
    """Return the content of a file with its gzip, Parquet, JSON and base64 encodings undone."""
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"PAR1"):
        data = b"\n".join(iter_values(pq.read_table(path).to_pylist()))
    elif ".jsonl" in path.name:
        data = b"\n".join(iter_values([json.loads(line) for line in data.splitlines()]))
    return b"\n".join([data, *map(base64.b64decode, re.findall(rb"base64,([A-Za-z0-9+/ ]+=*)", data))])


class Project:
    """A plan, its workspace and the state of the sites that it crawls."""

    ALL_CONTENT = frozenset({*(f"text:{name}" for name in TEXTS), *(f"image:{name}" for name in IMAGES)})
    KEPT_CONTENT = frozenset({"text:kept", "text:gallery", "image:kept", "image:shared"})
    EXCLUSIONS = ("excluded.example", "old.example", "http://kept.example/frames/excluded")

    def __init__(self):
        self.directory = None
        self.proxy = None
        self.has_opt_outs = False

    @property
    def workspace(self):
        return self.directory / "workspace"

    @property
    def plan(self):
        return self.directory / "plan.yaml"

    def write_plan(self, exclude=()):
        write_plan(
            self.directory,
            {"ko-KR": {"recipe": "interleaved", "target": {"documents": 100}, "seeds": SEEDS}},
            exclude=list(exclude),
            proxy=self.proxy,
            exit_check="http://exit.example/",
            crawl={"delay": 0, "render": "never"},
        )

    def call(self, command, **options):
        if command in ("run", "crawl", "curate"):
            options["workers"] = 1
        return getattr(vernacorpus, command)(self.plan, workspace=self.workspace, **options)

    def find_content(self, *names):
        """Return the names of the texts and images in the given files and directories, or in the whole workspace."""
        roots = [self.workspace / name for name in names or [""]]
        paths = [path for root in roots for path in [root, *root.rglob("*")] if path.is_file()]
        data = b"\n".join(map(decode_file, paths))
        # Samples and reports quote only the start of a text.
        texts = {f"text:{name}" for name, text in TEXTS.items() if text[:25].encode() in data}
        return texts | {f"image:{name}" for name, image in IMAGES.items() if image in data}

    def list_corpus_urls(self):
        return sorted(row["url"] for row in read_corpus(self.workspace))

    def handle_request(self, request):
        location = request.host + request.path
        if request.host == "exit.example":
            return demo_sites.handle_request(request)
        if self.has_opt_outs and location == "withdrawn.example/robots.txt":
            return WebResponse(b"User-agent: GPTBot\nDisallow: /\n", headers={"Content-Type": "text/plain"})
        if self.has_opt_outs and location == "kept.example/frames/withdrawn":
            return WebResponse(PAGES[location].replace(b"<head>", b"<head><meta name=robots content=noai>"))
        if location in REDIRECTS:
            return WebResponse(status=301, headers={"Location": REDIRECTS[location]})
        if location in PAGES:
            return WebResponse(PAGES[location])
        if image := IMAGES.get(request.path.removeprefix("/").removesuffix(".png")):
            return WebResponse(image, headers={"Content-Type": "image/png"})
        return WebResponse(status=404)


@pytest.fixture(scope="session")
def crawled_project(tmp_path_factory):
    """Return the project, and the directories that hold its state before and after a refresh found the opt-outs."""
    project = Project()
    project.directory = tmp_path_factory.mktemp("crawled")
    with (
        # The method is looked up for each request, so that a test can replace it.
        serve_web(lambda request: project.handle_request(request)) as web_port,
        serve_country_proxy(web_port, password="test") as proxy_port,
    ):
        project.proxy = f"http://reader-country-{{country}}:test@127.0.0.1:{proxy_port}"
        project.write_plan()
        project.call("run")
        project.call("review", locale="ko-KR")
        crawled_directory = project.directory
        project.directory = shutil.copytree(crawled_directory, tmp_path_factory.mktemp("refreshed") / "project")
        project.has_opt_outs = True
        project.call("crawl", refresh=True)
        yield project, crawled_directory, project.directory


@pytest.fixture
def project(crawled_project, tmp_path):
    """A copy of the project after its first run. Nothing is excluded or withdrawn."""
    project, crawled_directory, _ = crawled_project
    project.directory = shutil.copytree(crawled_directory, tmp_path / "project")
    project.has_opt_outs = False
    return project


@pytest.fixture
def project_with_removals(crawled_project, tmp_path):
    """A copy of the project with exclusions in its plan and withdrawals in its frontier, but not curated since."""
    project, _, refreshed_directory = crawled_project
    project.directory = shutil.copytree(refreshed_directory, tmp_path / "project")
    project.has_opt_outs = True
    project.write_plan(exclude=project.EXCLUSIONS)
    return project
