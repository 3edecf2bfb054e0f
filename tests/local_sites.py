"""Pages and plans for crawls through the test proxy."""

import json
import os
import shutil

import pytest
from support import read_stored_responses, run_cli, write_plan

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_core.text.main_text import extract

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
TIMEZONE_BY_LOCALE = {"pl-PL": "Europe/Warsaw", "ko-KR": "Asia/Seoul", "es-MX": "America/Mexico_City"}


def make_paragraphs(locale):
    return "".join(f"<p>{line}</p>" for line in load_articles()[locale][0])


def make_page_response(body, head="", lang=None, **headers):
    html = f"<!DOCTYPE html><html{f' lang={lang}' if lang else ''}><head>{head}</head><body>{body}</body></html>"
    return WebResponse(html.encode(), headers={"Content-Type": "text/html; charset=utf-8", **headers})


def make_script_response(code, **headers):
    return WebResponse(code.encode(), headers={"Content-Type": "text/javascript; charset=utf-8", **headers})


def make_json_response(value, **headers):
    return WebResponse(json.dumps(value).encode(), headers={"Content-Type": "application/json", **headers})


def write_proxy_plan(web, directory, seeds, scheme="http", crawl=None, **keys):
    """`seeds` maps each locale to its seed URLs."""
    locales = {tag: {"target": {"documents": 1000}, "seeds": urls} for tag, urls in seeds.items()}
    keys = {"proxy": web.proxy(scheme), "exit_check": "https://exit.test/trace", **keys}
    return write_plan(directory, locales, crawl={"delay": 0, **(crawl or {})}, **keys)


def run_behind_proxy(web, name, plan, **env):
    return run_cli(name, plan, "--workspace", plan.parent / "work", env=os.environ | web.env | env)


def read_stored_texts(directory):
    """The main text and the provenance of each stored page, by locale and URL."""
    responses = read_stored_responses(directory / "work")
    return {
        (provenance["locale"], url): (extract(body, url=url).text, provenance) for url, provenance, body in responses
    }


def read_locale_status(directory, tag):
    return json.loads((directory / "work/crawl/status.json").read_text())["locales"][tag]


def contains_article(text, locale):
    return load_articles()[locale][0][1][:40] in text
