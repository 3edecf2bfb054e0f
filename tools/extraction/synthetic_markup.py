"""Generates the parts of synthetic pages, such as prose, menus and forms, from the sentences of labelled articles."""

import random
import re
from html import escape


class MarkupGenerator:
    def __init__(self, articles: list[str], rng: random.Random) -> None:
        sentence_lists = (
            [sentence for sentence in re.split(r"(?<=[.!?。])\s+|\n", text) if len(sentence) > 20] for text in articles
        )
        self._articles = [sentences for sentences in sentence_lists if len(sentences) > 10]
        self._rng = rng
        self._sentences: list[str] = []
        self._expected_blocks: list[str] = []

    def _make_form(self, field_types: list[str]) -> str:
        rng = self._rng
        row = rng.choice(
            ("<p>{} {}</p>", "<div class=field>{}<br>{}</div>", "<dl><dt>{}<dd>{}</dl>", "<tr><td>{}<td>{}")
        )
        fields = ["<textarea></textarea>" if name == "textarea" else f"<input type={name}>" for name in field_types]
        rows = "".join(row.format(f"<label>{self._sample_words(1, 3)}</label>", field) for field in fields)
        if row.startswith("<tr>"):
            rows = f"<table>{rows}</table>"
        links = self._make_links(rng.randint(1, 2), 3) * (rng.random() < 0.5)
        return f"<form method=post>{rows}<input type=submit>{links}</form>"

    def _make_date(self) -> str:
        date = f"{self._rng.randint(1, 28)}.{self._rng.randint(1, 12)}.{self._rng.randint(2005, 2026)}"
        return self._rng.choice(("<time>{}</time>", "<span class=date>{}</span>", "{}")).format(date)

    def _make_slug(self) -> str:
        return "-".join(self._make_unique_class() for _ in range(self._rng.choice((1, 1, 2, 4, 6))))

    def _make_structured_block(self) -> str:
        rng = self._rng
        item_range = range(rng.randint(2, 6))
        match rng.randrange(7):
            case 0:
                return (
                    "<ul>"
                    + "".join(f"<li>{self._record_expected(self._sample_words(1, 8))}</li>" for _ in item_range)
                    + "</ul>"
                )
            case 1:
                columns = rng.randint(1, 3)
                cells = [
                    [self._sample_words(1, 3), *(str(rng.randint(1, 999)) for _ in range(columns))] for _ in item_range
                ]
                rows = ("".join(f"<td>{self._record_expected(text)}</td>" for text in row) for row in cells)
                return f"<table><tr>{'<tr>'.join(rows)}</table>"
            case 2:
                code = self._sample_words(2, 9).lower().replace(" ", rng.choice("_ /="))
                return f"<pre>{self._record_expected(code)}</pre>"
            case 3:
                terms = (
                    f"<dt>{self._record_expected(self._sample_words(1, 3))}<dd><p>{self._make_prose(2)}</p>"
                    for _ in item_range
                )
                return f"<dl>{''.join(terms)}</dl>"
            case 4:
                return f"<blockquote>{self._make_prose(2)}</blockquote>"
            case 5:
                return (
                    f"<div class={rng.choice(('note', 'tip', 'warning', 'example'))}><p>{self._make_prose(2)}</p></div>"
                )
        return f"<h3>{self._record_expected(self._sample_words(1, 4))}</h3><p>{self._make_prose(2)}</p>"

    def _make_menu(self) -> str:
        wrapper = self._rng.choice(("header", "div", "div class=menu", "div id=header", "div class=top"))
        name = f"<div>{escape(self._sample_words(1, 3))}</div>" * (
            wrapper.endswith("header") and self._rng.random() < 0.5
        )
        return f"<{wrapper}>{name}{self._make_links(self._rng.randint(2, 9), 2)}</{wrapper.split()[0]}>"

    def _make_related_links(self) -> str:
        wrapper = self._rng.choice(("aside", "div class=related", "div class=sidebar", "div"))
        teaser = f"<p>{escape(self._sample_words(8, 20))}</p>" * (wrapper != "div" and self._rng.random() < 0.4)
        links = self._make_links(self._rng.randint(2, 6), 9)
        return f"<{wrapper}><h3>{escape(self._sample_words(1, 3))}</h3>{teaser}{links}</{wrapper.split()[0]}>"

    def _make_banner(self) -> str:
        name = self._rng.choice(("cookie-banner", "cookies", "consent", "gdpr", "newsletter", "advert", "ad"))
        return f"<div class={name}><p>{escape(self._sample_words(8, 30))}.</p></div>"

    def _make_footer(self) -> str:
        name = self._rng.choice(("class=footer", "id=footer", "class=copyright", ""))
        links = self._make_links(3, 2) * (self._rng.random() < 0.5)
        return f"<div {name}><p>© {self._rng.randint(1999, 2026)} {escape(self._sample_words(2, 9))}</p>{links}</div>"

    def _make_links(self, count: int, max_words: int) -> str:
        links = [f"<a href=/x>{escape(self._sample_words(1, max_words))}</a>" for _ in range(count)]
        if self._rng.random() < 0.5:
            return f"<ul><li>{'<li>'.join(links)}</ul>"
        return f"<div>{self._rng.choice((' ', ' | ')).join(links)}</div>"

    def _make_prose(self, max_sentences: int) -> str:
        if max_sentences == 1 and self._rng.random() < 0.3:
            return self._record_expected(self._sample_words(3, 9) + ".")
        text = self._record_expected(
            " ".join(self._rng.choices(self._sentences, k=self._rng.randint(1, max_sentences)))
        )
        if self._rng.random() < 0.1:
            text = re.sub(r"^\w+", rf"<span class={self._make_unique_class()}>\g<0></span>", text)
        return re.sub(r" (\w+ \w+) ", r" <a href=/x>\1</a> ", text, count=1) if self._rng.random() < 0.2 else text

    def _sample_words(self, min_count: int, max_count: int) -> str:
        words = re.findall(r"\w{2,12}", " ".join(self._rng.choices(self._sentences, k=4))) or ["word"]
        return " ".join(self._rng.choices(words, k=self._rng.randint(min_count, max_count))).capitalize()

    def _make_unique_class(self) -> str:
        """Return a class name that is not in the vocabulary."""
        return "".join(self._rng.choices("qxzjkvw", k=6))

    def _record_expected(self, text: str) -> str:
        """Add `text` to the gold text, and return it as HTML."""
        self._expected_blocks.append(text)
        return escape(text)
