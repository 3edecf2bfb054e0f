"""The commented plan that `init` writes."""

import json
from collections.abc import Mapping

from vernacorpus_core.plan.model import LocalePlan

_HEAD = """\
# A vernacorpus coverage plan. docs/plan.md describes each key.
name: {name}

# Needed to crawl. It is sent in the User-Agent, so that site owners can reach you.
{contact}

# Optional. {{country}} becomes pl and {{COUNTRY}} becomes PL; ${{...}} is read from the environment.
# proxy: http://me-country-{{country}}:${{PROXY_PASSWORD}}@gate.example:7000

# The unit of every `tokens` figure. `words` counts words as ICU splits them.
# A Hugging Face model name, or the path of a tokenizer.json, counts that model's tokens.
tokenizer: words

"""
_TAIL = """
crawl:
  delay: 1.0          # seconds between requests to one site
  # max_pages: 1M     # a budget, counted across runs

mix:
  alpha: 0.3          # 0 gives each language the same share; 1 keeps their sizes
  seed: 0
"""


def render_plan(name: str, locales: Mapping[str, LocalePlan], contact: str | None = None) -> str:
    """Without `locales`, the plan has `locales: all`."""
    contact_line = f"contact: {_quote_string(contact)}" if contact else "# contact: https://example.org/our-crawler"
    entries = "".join(_render_locale(tag, locale) for tag, locale in locales.items())
    locale_section = f"locales:\n{entries}" if locales else "locales: all    # each language that the inputs hold\n"
    return _HEAD.format(name=_quote_string(name), contact=contact_line) + locale_section + _TAIL


def _render_locale(tag: str, locale: LocalePlan) -> str:
    target = locale.target.model_dump(exclude_none=True) or {"tokens": 1_000_000}
    amounts = ", ".join(f"{unit}: {amount:_}" for unit, amount in target.items())
    shares = ", ".join(f"{genre}: {share:g}" for genre, share in sorted(locale.genres.items()))
    lines = [
        f"target: {{{amounts}}}",
        f"genres: {{{shares}}}" if shares else "# genres: {news: 0.4, forum: 0.2}    # minimum shares of the target",
        f"recipe: {locale.recipe}" if locale.recipe != "text" else "# recipe: interleaved    # keeps images too",
        *([] if locale.members else ["members: false    # leaves out the macrolanguage's other members"]),
        *(["seeds:"] if locale.seeds else ["# seeds:", "#   - https://news.example/"]),
        *(
            f"  - {{url: {_quote_string(seed.url)}, genre: {seed.genre}}}"
            if seed.genre
            else f"  - {_quote_string(seed.url)}"
            for seed in locale.seeds
        ),
    ]
    # Other YAML readers take a bare `no` for false.
    return f"  {_quote_string(tag) if tag == 'no' else tag}:\n" + "".join(f"    {line}\n" for line in lines)


def _quote_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
