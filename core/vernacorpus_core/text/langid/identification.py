"""Identifies the language of a whole text."""

from functools import cache

from vernacorpus_core.text.langid.close_languages import compute_softmax, score_close_languages
from vernacorpus_core.text.langid.labels import (
    WRITTEN_VARIETIES,
    LanguageIdentifier,
    LanguagePrediction,
    get_close_group,
    get_default_script,
    get_language_key,
)
from vernacorpus_core.text.langid.ngram.identifier import NgramIdentifier
from vernacorpus_core.text.langid.scripts import detect_han_variant, sample_text
from vernacorpus_core.text.unicode import clean_text

_IDENTIFY_SAMPLE_LENGTH = 20_000
_MIN_CONFIDENCE = 0.9
# A shorter text in a written variety may lack all of the variety's own characters.
_MIN_VARIETY_CHECK_LENGTH = 100


def identify(text: str) -> LanguagePrediction:
    """Return the language (ISO 639-3) and script (ISO 15924) of `text`, and the probability of that language."""
    text = " ".join(clean_text(sample_text(text, _IDENTIFY_SAMPLE_LENGTH)).split())
    identifier = _load_builtin_identifier()
    return refine_prediction(identifier.predict_language(text), text, identifier)[0]


@cache
def _load_builtin_identifier() -> NgramIdentifier:
    return NgramIdentifier()


def refine_prediction(
    prediction: LanguagePrediction, text: str, identifier: LanguageIdentifier
) -> tuple[LanguagePrediction, list[float]]:
    """Choose among close languages, and between Hans and Hant. Also return the log-odds of the close languages."""
    language, script, score = prediction
    variety = WRITTEN_VARIETIES.get(language)
    if variety and len(text) >= _MIN_VARIETY_CHECK_LENGTH and not variety.pattern.search(text):
        language = variety.standard_language
    if script == "Hani":
        script = detect_han_variant(text, get_default_script(language))
    if len(group := get_close_group(language)) == 1:
        return LanguagePrediction(language, script, score), []
    log_odds = score_close_languages(text, group, script, identifier)
    probability, language = max(zip(compute_softmax(log_odds), group, strict=True), key=lambda pair: pair[0])
    return LanguagePrediction(language, script, score * probability), log_odds


def rescore_document(
    mean_prediction: LanguagePrediction, text: str, identifier: LanguageIdentifier
) -> LanguagePrediction:
    """Raise the mean score of a document's paragraphs to the score of the whole `text`, if both have the same label."""
    if mean_prediction.score >= _MIN_CONFIDENCE:
        return mean_prediction
    prediction = identifier.predict_language(text)
    if get_language_key(prediction) != get_language_key(mean_prediction):
        return mean_prediction
    return mean_prediction._replace(score=max(mean_prediction.score, prediction.score))
