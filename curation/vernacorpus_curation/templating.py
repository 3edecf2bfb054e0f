"""What the report and the review page share: the Jinja environment and its filters."""

import re
import unicodedata
from collections import Counter

import jinja2
from markupsafe import Markup, escape

from vernacorpus_core.workspace.reasons import get_reason

_DIRECTION_SAMPLE_LENGTH = 2000


def create_environment(package: str) -> jinja2.Environment:
    """Return an autoescaping environment for the `templates` directory of `package`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_count": "{:,}".format,
        "format_percent": "{:.1%}".format,
        "format_code_spans": _format_code_spans,
        "describe_reason": lambda name: get_reason(name).description,
        "detect_direction": _detect_direction,
    }
    return environment


def _format_code_spans(text: str) -> Markup:
    """Escape `text`, and convert its backtick spans to `<code>` elements."""
    # On a Markup argument, re.sub would escape the replacement too.
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _detect_direction(text: str) -> str:
    """Return "rtl" if over a third of the letters are right-to-left. `dir=auto` would use only the first letter."""
    class_counts = Counter(map(unicodedata.bidirectional, text[:_DIRECTION_SAMPLE_LENGTH]))
    return "rtl" if 2 * (class_counts["R"] + class_counts["AL"]) > class_counts["L"] else "ltr"
