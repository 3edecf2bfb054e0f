"""Folds the variant spellings of a word into one form, for stop words, word lists and deduplication.

The folded form is only compared, and is never output.
"""

import re
import unicodedata

_CHARACTER_VARIANTS = {
    # Converters and keyboards leave Latin homoglyphs in Cyrillic words, especially in Serbian.
    **str.maketrans("ς’аеіјорсух", "σ'aeijopcyx"),
    # Persian, Urdu and Kurdish are often typed with the Arabic yeh and kaf, and Arabic with a dotless final yeh.
    **str.maketrans("\u06cc\u0649\u06a9\u0671", "\u064a\u064a\u0643\u0627"),
    # Legacy encodings of Romanian have a cedilla for the comma below.
    **str.maketrans("șț", "şţ"),
    # Russian usually omits the dots of this letter. Its base letter is a homoglyph.
    **str.maketrans("ё", "e"),
}
# Optional in their scripts: Hebrew and Arabic vowel marks, the tatweel, joiners and direction marks.
_OPTIONAL = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u0652\u0670\u06d6-\u06dc\u200c-\u200f\u2060"
_OPTIONAL_CHARACTERS = re.compile(f"[{_OPTIONAL}]+")
# Before Unicode 5.1, the Malayalam chillus and the Bengali khanda ta were a consonant, a virama and a joiner.
_LEGACY_SEQUENCES = {"ണ്\u200d": "ൺ", "ന്\u200d": "ൻ", "ര്\u200d": "ർ", "ല്\u200d": "ൽ", "ള്\u200d": "ൾ", "ত্\u200d": "ৎ"}
_LEGACY_SEQUENCE = re.compile("|".join(_LEGACY_SEQUENCES))
# A character that requires `fold_spelling`: an optional one, a ligature, or half-width katakana.
MULTI_CHARACTER_VARIANT = f"[{_OPTIONAL}\u0132\u0133\u0587\ufb00-\ufb06\uff66-\uff9f]"


def fold_character(character: str) -> str:
    """Fold case, width, the script of a digit, and letters that are typed for one another."""
    if character.isdecimal():
        return str(int(character))
    if "\uff01" <= character <= "\uff5e":
        character = unicodedata.normalize("NFKC", character)
    return character.lower()[0].translate(_CHARACTER_VARIANTS)


def fold_spelling(word: str) -> str:
    """Apply the folds that change the length of `word`. `fold_character` is still to be applied to the result."""
    if "\u200d" in word:
        word = _LEGACY_SEQUENCE.sub(lambda match: _LEGACY_SEQUENCES[match[0]], word)
    return unicodedata.normalize("NFKC", _OPTIONAL_CHARACTERS.sub("", word))
