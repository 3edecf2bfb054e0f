import itertools
import random
import re
from html import escape

import pytest
from support import make_warc_record, read_corpus, read_rejects, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_core.plan.sections.filters import Filters

DISABLED_FILTERS = dict.fromkeys(Filters.model_fields.keys() - {"blocklist"}, "off")


class TextFactory:
    """Generates random text from the vocabulary of the demo's articles."""

    def __init__(self):
        self.rng = random.Random(0)

    def make_sentence(self, locale, length=90, inserted_words=""):
        vocabulary = re.findall(r"[^\s.,\d@]+", " ".join(itertools.chain(*load_articles()[locale])).lower())
        words = [self.rng.choice(vocabulary)]
        while len(" ".join(words)) < length / (2 if locale == "ko-KR" else 1):
            words.append(self.rng.choice(vocabulary))
        return " ".join([words[0].capitalize(), *inserted_words.split(), *words[1:]]) + "."

    def make_article(self, locale="pl-PL", paragraph_count=6):
        return [self.make_sentence(locale, self.rng.randint(100, 260)) for _ in range(paragraph_count)]

    def make_translations(self, *locales, paragraph_count=10):
        """Return one article for each locale, with the same paragraph lengths, numbers and names."""
        names = ["".join(self.rng.choices("bdgklmnprstaeiou", k=7)).capitalize() for _ in range(paragraph_count)]
        outline = [(self.rng.randint(90, 300), f"{name} {self.rng.randint(20, 9999)}") for name in names]
        return [[self.make_sentence(locale, length, anchors) for length, anchors in outline] for locale in locales]

    @staticmethod
    def render_html(paragraphs, head="", body="", lang=""):
        text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
        return f'<html lang="{lang}"><head>{head}</head><body>{body}<article>{text}</article></body></html>'.encode()


@pytest.fixture
def factory():
    return TextFactory()


@pytest.fixture
def run_curation(tmp_path):
    """Curate pages of (url, paragraphs or HTML[, date]) without filters. Return the corpus and the rejects, by URL."""
    run_numbers = itertools.count()

    def curate_pages(pages, locales=("pl",), file_count=1, workers=1, **plan_keys):
        directory = tmp_path / str(next(run_numbers))
        directory.mkdir()
        pages = list(pages.items() if isinstance(pages, dict) else pages)
        inputs = []
        for index in range(file_count):
            records = []
            rows = []
            for url, body, *date in pages[index::file_count]:
                if isinstance(body, bytes):
                    records.append(make_warc_record(url, body))
                else:
                    rows.append(dict(zip(("url", "text", "date"), (url, "\n".join(body), *date), strict=False)))
            if records:
                inputs.append(write_warc(directory / f"{index}.warc.gz", records))
            if rows:
                inputs.append(write_jsonl(directory / f"{index}.jsonl", rows))
        plan = write_plan(directory, list(locales), **{"filters": DISABLED_FILTERS} | plan_keys)
        workspace = directory / "run"
        vernacorpus.curate(plan, workspace=workspace, input=inputs, workers=workers)
        kept = {row["url"]: row for row in read_corpus(workspace)}
        rejected = {row["url"]: row for row in read_rejects(workspace)}
        return kept, rejected

    return curate_pages
