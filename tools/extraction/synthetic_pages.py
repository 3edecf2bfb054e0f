"""Generates the kinds of page that the labelled sets lack, such as small pages and forms, from their sentences."""

from collections.abc import Callable
from html import escape
from typing import Any

from tools.extraction.synthetic_markup import MarkupGenerator
from vernacorpus_core.text.page_types import PageType

# The classes of a post, its author box, its body and its signature, in forum software and in custom forums.
_FORUM_CLASSES = (
    ("post bg1", "postprofile", "content", "signature"),
    ("message message--post", "message-user", "message-body", "message-signature"),
    ("postbit postcontainer", "userinfo", "postcontent restore", "signaturecontainer"),
    ("post", "post_author", "post_body", "signature"),
    ("windowbg", "poster", "inner", "signature"),
    ("post", "author", "text", "sig"),
    ("post", "meta", "body", "signature"),
    ("reply", "user", "reply-content", "footer"),
    ("answer", "user-info", "s-prose", "post-menu"),
    ("forum-post", "username", "", ""),
    ("comment", "user", "comment-body", ""),
    ("comment", "comment-author", "comment-text", ""),
    ("msg", "nick", "txt", ""),
    ("", "", "", ""),
)


class SyntheticPageGenerator(MarkupGenerator):
    def generate_page(self) -> tuple[str, dict[str, Any]]:
        """Return the HTML of a random page, and its gold record."""
        rng = self._rng
        self._sentences = rng.choice(self._articles)
        self._expected_blocks = []
        title = self._sample_words(3, 8)
        make_main_html, page_types, url_keywords = rng.choice(self._list_page_kinds())
        main_html = make_main_html()
        if rng.random() < 0.8:
            main_html = f"<h1>{self._record_expected(title)}</h1>{main_html}"
        wrapper = rng.choice(("", "", "main", "article", "div", "div id=content", "div class=container"))
        if wrapper:
            main_html = f"<{wrapper}>{main_html}</{wrapper.split()[0]}>"
        header_html = "".join(
            make_html() for make_html in (self._make_banner, self._make_menu, self._make_menu) if rng.random() < 0.3
        )
        footer_html = "".join(
            make_html()
            for make_html in (self._make_related_links, self._make_sidebar, self._make_banner, self._make_footer)
            if rng.random() < 0.3
        )
        head = f"<title>{escape(title if rng.random() < 0.6 else self._sample_words(1, 2))}</title>"
        gold = {"url": self._make_url(url_keywords.split()), "page_types": page_types}
        if PageType.UTILITY not in page_types:
            gold["text"] = "\n".join(self._expected_blocks)
        return f"{head}<body>{header_html}{main_html}{footer_html}", gold

    def _list_page_kinds(self) -> list[tuple[Callable[[], str], list[PageType], str]]:
        """Return the generator, the right types and the URL keywords of each kind, repeated by its frequency."""
        return [
            *[(self._make_small_page, [PageType.ARTICLE], "news blog post article")] * 5,
            *[(self._make_commented_article, [PageType.ARTICLE], "news blog post article")] * 2,
            *[(self._make_thread, [PageType.FORUM], "forum thread topic t viewtopic")] * 3,
            *[(self._make_manual, [PageType.DOCUMENTATION, PageType.ARTICLE], "docs manual wiki")] * 2,
            *[(self._make_archive, [PageType.LISTING], "tag category page author archive search")] * 3,
            (self._make_link_index, [PageType.LISTING], "forum viewforum category index search tags"),
            (self._make_form_page, [PageType.UTILITY], "login register account cart contact signup password edit"),
            (self._make_profile, [PageType.UTILITY], "user users member members profile u memberlist"),
        ]

    def _make_url(self, keywords: list[str]) -> str:
        """Most URLs have no keyword, because a site can name its sections in any language."""
        rng = self._rng
        section = rng.choice(keywords) if rng.random() < 0.35 else self._make_unique_class()
        number = rng.randint(1, 10 ** rng.randint(1, 5))
        slug = self._make_slug()
        paths = ("", slug, f"{number}", f"{section}/{slug}", f"{section}/{number}", f"{section}.php?id={number}")
        return f"https://page.example/{rng.choice(paths)}"

    def _make_commented_article(self) -> str:
        rng = self._rng
        article = "".join(f"<p>{self._make_prose(3)}</p>" for _ in range(rng.randint(2, 8)))
        expected_count = len(self._expected_blocks)
        comment = rng.choice(
            (
                "<div class=comment><b>{name}</b><p>{text}</p></div>",
                "<div><p>{name} {date}</p><p>{text}</p></div>",
                "<li class=comment><div class=comment-author>{name}</div>{date}<div class=comment-body>{text}</div>",
                "<div><p>{text}</p></div>",
                "<p>{name}: {text}</p>",
            )
        )
        comments = "".join(
            comment.format(name=self._sample_words(1, 2), date=self._make_date(), text=self._make_prose(3))
            for _ in range(rng.choice((0, 2, 5, 12, 25)))
        )
        del self._expected_blocks[expected_count:]
        form = self._make_form(["textarea", "text", "email"]) * (rng.random() < 0.5)
        section = rng.choice(("div id=comments", "section id=comments", "div class=comments", "ol class=comment-list"))
        wrapper = rng.choice(("{}", "<article>{}</article>", "<div>{}</div>"))
        return f"{wrapper.format(article)}<{section}>{comments}{form}</{section.split()[0]}>"

    def _make_archive(self) -> str:
        """Each item has a linked heading, and a teaser or the whole post."""
        rng = self._rng
        wrapper = rng.choice(("article", "article class=post", "div class=post", "div class=item", "div", "li"))
        level = rng.choice((2, 2, 3, 4))
        paragraph_counts = rng.choice(((0,), (1,), (1,), (2, 3), (2, 4, 7)))
        ending = rng.choice(("", "", " …", " […]"))
        more_link = f"<p><a href=/x>{self._sample_words(1, 2)}</a></p>" * (rng.random() < 0.4)
        has_date = rng.random() < 0.5
        image = "<img src=/a.jpg>" * (rng.random() < 0.3)
        items = []
        for _ in range(rng.choice((2, 3, 3, 5, 8, 10, 10))):
            title = self._record_expected(self._sample_words(3, 10))
            heading = f"<h{level}><a href=/{self._make_slug()}>{title}</a></h{level}>"
            date = f"<div>{self._make_date()}</div>" * has_date
            text = "".join(f"<p>{self._make_prose(3)}{ending}</p>" for _ in range(rng.choice(paragraph_counts)))
            items.append(f"<{wrapper}>{image}{heading}{date}{text}{more_link}</{wrapper.split()[0]}>")
        pagination = "<div><a href=?p=2>2</a> <a href=?p=3>3</a></div>" * (rng.random() < 0.4)
        return "".join(items) + pagination

    def _make_link_index(self) -> str:
        """A list or a table of linked titles, such as a forum's topics."""
        rng = self._rng
        wrapper, row = rng.choice(
            (
                ("ul", "<li>{link}</li>"),
                ("ul", "<li>{link} {date}</li>"),
                ("table", "<tr><td>{link}<td>{number}<td><a href=/u>{name}</a> {date}"),
                ("div", "<div class=row><div>{link}</div><div>{name}, {date}</div><div>{number}</div></div>"),
            )
        )
        rows = "".join(
            row.format(
                link=f"<a href=/{self._make_slug()}>{self._record_expected(self._sample_words(3, 9))}</a>",
                date=self._make_date(),
                number=rng.randint(0, 300),
                name=self._sample_words(1, 1),
            )
            for _ in range(rng.choice((3, 5, 10, 20, 30)))
        )
        return f"<{wrapper}>{rows}</{wrapper}>"

    def _make_form_page(self) -> str:
        rng = self._rng
        forms = (
            "text password",
            "email password checkbox",
            "text email password password",
            "text email textarea",
            "email text",
        )
        introduction = f"<p>{self._make_prose(2)}</p>" * (rng.random() < 0.4)
        return introduction + self._make_form(rng.choice(forms).split())

    def _make_profile(self) -> str:
        rng = self._rng
        wrapper, row = rng.choice(
            (
                ("dl", "<dt>{}:<dd>{}"),
                ("table", "<tr><td>{}:<td>{}"),
                ("ul", "<li>{}: {}"),
                ("div", "<p><b>{}:</b> {}</p>"),
            )
        )
        rows = "".join(
            row.format(
                self._sample_words(1, 2), rng.choice((self._make_date(), rng.randint(0, 999), self._sample_words(1, 2)))
            )
            for _ in range(rng.randint(3, 8))
        )
        class_name = rng.choice(("profile", "user-profile", "member", "user", "", ""))
        avatar = "<img class=avatar src=/a.png>" * (rng.random() < 0.5)
        signature = f"<p>{self._make_prose(2)}</p>" * (rng.random() < 0.4)
        links = self._make_links(rng.randint(1, 5), 5) * (rng.random() < 0.7)
        return f"<div class='{class_name}'>{avatar}<{wrapper}>{rows}</{wrapper}>{signature}{links}</div>"

    def _make_sidebar(self) -> str:
        """Any page can have a login form or teasers beside its content."""
        if self._rng.random() < 0.5:
            return f"<div class=sidebar>{self._make_form(self._rng.choice((['text', 'password'], ['email'])))}</div>"
        teasers = (f"<h3><a href=/{self._make_slug()}>{self._sample_words(3, 8)}</a></h3>" for _ in range(4))
        return f"<div class={self._rng.choice(('sidebar', 'related', 'widget', 'more'))}>{''.join(teasers)}</div>"

    def _make_small_page(self) -> str:
        rng = self._rng
        max_sentences = rng.choice((1, 1, 2, 4))
        tag = rng.choice(("p", "p", "p", "div"))
        parts = [
            f"<{tag}>{self._make_prose(max_sentences)}</{tag}>" for _ in range(rng.choice((1, 2, 3, 3, 4, 6, 12, 30)))
        ]
        if rng.random() < 0.4:
            for _ in range(rng.randint(1, 4)):
                parts.insert(rng.randint(1, len(parts)), self._make_structured_block())
        if rng.random() < 0.3:
            parts.append(f"<h2>{self._record_expected(self._sample_words(1, 3))}</h2><p>{self._make_prose(1)}</p>")
        return "".join(parts)

    def _make_thread(self) -> str:
        rng = self._rng
        post, author, body, signature = rng.choice(_FORUM_CLASSES)
        post_tag = rng.choice(("div", "div", "article", "li", "tr"))
        cell_tag = "td" if post_tag == "tr" else "div"
        paragraph_template = rng.choice(("{}<br>", "<p>{}</p>"))
        details = [self._sample_words(1, 1) for _ in range(rng.randint(0, 3))]
        name = rng.choice(("<a href=/u>{}</a>", "<b>{}</b>", "{}"))
        buttons = self._make_links(2, 1) if rng.random() < 0.5 else ""
        posts = []
        for _ in range(rng.choice((2, 3, 4, 6, 10, 15))):
            text = "".join(
                paragraph_template.format(self._make_prose(rng.choice((1, 2, 4))))
                for _ in range(rng.choice((1, 1, 2, 4)))
            )
            if rng.random() < 0.15:
                text = f"<blockquote>{self._make_prose(2)}</blockquote>{text}"
            author_details = "".join(f"<div>{detail}: {rng.randint(1, 2000)}</div>" for detail in details)
            signature_html = f"<div class='{signature}'>{escape(self._sample_words(3, 9))}</div>" * (rng.random() < 0.3)
            author_name = name.format(escape(self._sample_words(1, 1)))
            posts.append(
                f"<{post_tag} class='{post}'><{cell_tag} class='{author}'>{author_name}{author_details}"
                f"</{cell_tag}><{cell_tag}><div class='{body}'>{text}</div>"
                f"{signature_html * bool(signature)}{buttons}</{cell_tag}></{post_tag}>"
            )
        list_tag = {"tr": "table", "li": "ol"}.get(post_tag, "div")
        return f"<{list_tag} class='{rng.choice(('', 'thread', 'topic', 'posts'))}'>{''.join(posts)}</{list_tag}>"

    def _make_manual(self) -> str:
        rng = self._rng
        wrapper = rng.choice(("{}", "<section>{}</section>", "<div class=section>{}</div>", "<div>{}</div>"))
        paragraph = rng.choice(
            ("<p>{}</p>", "<div class=para>{}</div>", f"<p class={self._make_unique_class()}>{{}}</p>")
        )
        heading = rng.choice(("<h2>{}</h2>", "<h3>{}</h3>", "<div class=titlepage><h3 class=title>{}</h3></div>"))
        if rng.random() < 0.2:
            heading = "<h2><a href=/x>{}</a></h2>"
            wrapper = f"<div class={self._make_unique_class()}>{{}}</div>"
        max_parts = rng.choice((1, 3, 7, 7))
        sections = []
        for _ in range(rng.choice((1, 2, 3, 5, 8, 20))):
            parts = [
                paragraph.format(self._make_prose(3)) if rng.random() < 0.55 else self._make_structured_block()
                for _ in range(rng.randint(1, max_parts))
            ]
            sections.append(
                wrapper.format(heading.format(self._record_expected(self._sample_words(1, 5))) + "".join(parts))
            )
        # Links to the previous and next pages, laid out as a table.
        navigation_cells = "".join(f"<td><a href=/x>{escape(self._sample_words(1, 4))}</a>" for _ in range(3))
        return "".join(sections) + f"<table><tr>{navigation_cells}</table>" * (rng.random() < 0.3)
