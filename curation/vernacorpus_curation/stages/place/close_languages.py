"""Distinguishes close languages, such as Bosnian, Croatian and Serbian, with evidence from outside the text."""

import math

from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.langid.close_languages import MAX_CONTEXT_LOG_ODDS, compute_softmax
from vernacorpus_core.text.langid.homelands import get_official_languages
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_curation.stages.place.evidence import DocumentRow

# A document votes for its site's language if the best language leads the second by these log-odds.
MIN_VOTE_LOG_ODDS = 1.4
_DECLARED_LANGUAGE_LOG_ODDS = 2.0
_COUNTRY_DOMAIN_LOG_ODDS = 1.5
_MAX_SITE_LOG_ODDS = MAX_CONTEXT_LOG_ODDS - _DECLARED_LANGUAGE_LOG_ODDS - _COUNTRY_DOMAIN_LOG_ODDS


def resolve_close_language(row: DocumentRow) -> tuple[str, float]:
    """Return the most probable language, and the factor by which the document's language scores change."""
    text_log_odds = row["close_evidence"]
    languages = get_close_group(row["language"])
    votes = dict.fromkeys(languages, 0) | {vote["language"]: vote["documents"] for vote in row["site_votes"] or ()}
    if row["site_votes"] and sorted(text_log_odds)[-2] <= -MIN_VOTE_LOG_ODDS:
        # The document's vote would count its text twice.
        votes[row["language"]] -= 1
    max_votes = max(votes[language] for language in languages)
    declared_locale = read_locale(row["declared_language"])
    domain_languages = get_official_languages(get_tld_country(row["url"] or ""))
    posteriors = compute_softmax(
        [
            log_odds
            + max(-_MAX_SITE_LOG_ODDS, math.log((votes[language] + 0.5) / (max_votes + 0.5)))
            + _DECLARED_LANGUAGE_LOG_ODDS * (declared_locale is not None and language in declared_locale.languages)
            + _COUNTRY_DOMAIN_LOG_ODDS * (language in domain_languages)
            for language, log_odds in zip(languages, text_log_odds, strict=True)
        ]
    )
    max_posterior = max(posteriors)
    return languages[posteriors.index(max_posterior)], max_posterior / max(compute_softmax(text_log_odds))
