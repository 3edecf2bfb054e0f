"""Reads the text that a plan gives as a locale's `language_sample`."""

from functools import cache
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import decode_text, read_bytes
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.scripts import detect_script, get_script_family
from vernacorpus_core.text.unicode import clean_text

_MIN_SAMPLE_LENGTH = 1000
_MAX_SAMPLE_LENGTH = 1_000_000
_TEXT_SUFFIXES = (".txt", ".text", ".md")
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".pdf")


def read_language_samples(plan: Plan) -> tuple[tuple[str, str], ...]:
    """Return a (language, text) pair for each language with a sample."""
    texts: dict[str, str] = {}
    for tag, locale in plan.parsed_locales.items():
        if sample_path := plan.locales[tag].language_sample:
            text = _read_sample(Path(sample_path))
            script = detect_script(text)
            if script not in map(get_script_family, locale.scripts):
                raise UserError(
                    f"The `language_sample` of {tag} is in the script {script}, which that locale does not accept. "
                    f"Name the locale {locale.language}-{script}."
                )
            texts[locale.languages[0]] = text
    return tuple(sorted(texts.items()))


def _read_sample(path: Path) -> str:
    if not path.exists():
        raise UserError(
            f"The `language_sample` {path} does not exist. Give a text or HTML file, or a directory of them."
        )
    files = [path]
    if path.is_dir():
        files = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in _TEXT_SUFFIXES + _PAGE_SUFFIXES]
    text = "\n".join(_read_sample_file(file, file.stat().st_mtime_ns) for file in files)
    if len(text) < _MIN_SAMPLE_LENGTH:
        raise UserError(
            f"The `language_sample` {path} has {len(text):,} characters of text, and needs {_MIN_SAMPLE_LENGTH:,}. "
            f"Give about five pages, as {', '.join(_TEXT_SUFFIXES + _PAGE_SUFFIXES)} files."
        )
    return text[:_MAX_SAMPLE_LENGTH]


@cache
def _read_sample_file(path: Path, modification_time: int) -> str:
    data = read_bytes(path)
    if path.suffix.lower() in _PAGE_SUFFIXES:
        from vernacorpus_core.text.main_text import extract

        return extract(data, url="https://sample.invalid/").text
    return clean_text(decode_text(data))
