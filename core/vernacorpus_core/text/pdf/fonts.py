"""What the name of a font says about the text that is set in it."""

import re
from functools import lru_cache
from typing import NamedTuple

from vernacorpus_core.text.pdf.model import FontStyle

_BOLD_NAME = re.compile(r"bold|black|heavy|-medi$|^(?:cm|sf|ec)s?s?bx", re.IGNORECASE)
_MONOSPACED_NAME = re.compile(
    r"mono(?!type)|courier|consolas|menlo|monaco|typewriter|code|nimbusmon|^(?:cm|sf|ec|tx|t1x)tt", re.IGNORECASE
)
# Fonts from before Unicode that draw an Indic, Southeast Asian or Ethiopic script at the codes of Latin letters.
_LEGACY_NAME = re.compile(
    r"kruti|devlys|chanakya|shusha|shivaji|^shree-?[a-z]{3}-?\d|akruti|^aps-?dv|^(?:dv|ml|gj|kn|tl|bn|or)[bw]?-?tt"
    r"|[a-z]mj(?:$|[-,]|bold)|^preeti|^kantipur|^bamini|^nudi|^baraha|^(?:anmol|gurbani)(?:lipi|akhar)|^fm-?abhaya"
    r"|^limon|^win-?(?:innwa|researcher)|^vg2|^ge.?ez-?\d|^inpage|^noorin\d",
    re.IGNORECASE,
)


class FontTraits(NamedTuple):
    style: FontStyle
    has_legacy_encoding: bool


@lru_cache(maxsize=1024)
def classify_font(base_name: str) -> FontTraits:
    # The name of an embedded subset starts with a tag, as in ABCDEF+Arial.
    name = base_name.rpartition("+")[2].replace(" ", "")
    is_monospaced = bool(_MONOSPACED_NAME.search(name)) and "unicode" not in name.lower()
    style = FontStyle(is_bold=bool(_BOLD_NAME.search(name)), is_monospaced=is_monospaced)
    return FontTraits(style=style, has_legacy_encoding=bool(_LEGACY_NAME.search(name)))
