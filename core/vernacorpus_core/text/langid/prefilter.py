"""Decides from a page's raw text whether any of it can be in a plan's languages.

Overlapping windows of words pass through three tests of increasing cost. A window must have enough letters of a target
script. If that script has many languages, the beginnings and ends of its words must also vote for a target model in the
identifier's index. The few windows of a page with the largest share of votes are then scored against the rival models.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.plan.language_facts import list_member_languages
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_core.text.langid.model_selection import BUILTIN, LanguageModelSpec
from vernacorpus_core.text.langid.ngram.features import SCRIPTS, WordAffixes, extract_features
from vernacorpus_core.text.langid.ngram.identifier import load_model
from vernacorpus_core.text.langid.ngram.table import INDEX_BITS, VOTE_BITS, VOTE_MASK
from vernacorpus_core.text.langid.scripts import get_script_family
from vernacorpus_core.text.mojibake import MOJIBAKE
from vernacorpus_core.text.unicode import clean_text

# A window starts at every fifth word, so any 14 consecutive words contain a whole window.
_WINDOW_STEP = 5
_WINDOW_WORDS = 2 * _WINDOW_STEP
_MAX_PASSAGE_LENGTH = 200
# The name of a language in a menu is shorter.
_MIN_WINDOW_LETTERS = 14
# Shorter words on average show that a page has a tag around each letter, so that its real words are unknown.
_MIN_MEAN_WORD_LENGTH = 1.5
# Most windows have a share over 0.4 for their own language, and under 0.1 for an unrelated one.
_MIN_VOTE_SHARE = 0.15
_MAX_SCORED_WINDOWS_PER_PAGE = 6
_RIVAL_VOTE_RATIO = 0.3
# In nats for each word: how far a target may trail the best rival, which can be a close relative.
_MAX_DEFICIT_PER_WORD = 0.5
# Prose has about the entropy of its model's training text. Lists of names and product codes have twice as much.
_MAX_ENTROPY_RATIO = 1.9


class _KeyVotes(NamedTuple):
    """For each key of the index, the most votes that it gives to one model."""

    for_targets: NDArray[np.uint8]
    for_any_model: NDArray[np.uint8]


class LanguagePrefilter:
    def __init__(self, model: LanguageModelSpec) -> None:
        self._ranker = load_model()[0]
        columns = self._ranker.models.columns
        # By index into SCRIPTS.
        self._is_target_script = np.zeros(len(SCRIPTS), np.bool_)
        self._is_decisive_script = np.zeros(len(SCRIPTS), np.bool_)
        self._is_target_model = np.zeros(len(columns["script"]), np.bool_)
        for language, script in model.targets:
            family = "Hani" if script == "Jpan" else get_script_family(script)
            is_in_script = columns["script"] == family
            is_target = is_in_script & self._ranker.find_models(get_close_group(language))
            is_modelled = is_target.any() and model.name == BUILTIN and language not in dict(model.samples)
            is_script = np.array(SCRIPTS) == family if family in SCRIPTS else True
            self._is_target_script |= is_script
            if is_modelled and not self._ranker.skips_voting[SCRIPTS.index(family)]:
                self._is_target_model |= is_target | (is_in_script & self._find_relatives(language))
            else:
                self._is_decisive_script |= is_script
        self._key_votes = self._tabulate_votes() if self._is_target_model.any() else None

    def find_candidates(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Return whether each of `texts`, which come from `read_raw_text`, may have a passage in a target language."""
        is_candidate = np.zeros(len(texts), np.bool_)
        passages = []
        text_indexes = []
        for index, raw_text in enumerate(texts):
            text, code_points = _clean_raw_text(f"  {raw_text} ")
            words = WordAffixes(code_points)
            if self._has_decisive_window(words):
                is_candidate[index] = True
            elif self._key_votes:
                for first_word in self._select_windows(words, self._key_votes).tolist():
                    start = words.starts[first_word]
                    end = words.ends[first_word : first_word + _WINDOW_WORDS][-1]
                    passages.append(text[start:end][:_MAX_PASSAGE_LENGTH])
                    text_indexes.append(index)
        is_candidate[np.array(text_indexes, np.intp)[self._match_passages(passages)]] = True
        return is_candidate

    def _has_decisive_window(self, words: WordAffixes) -> bool:
        lengths = words.ends - words.starts
        if lengths.sum() < _MIN_MEAN_WORD_LENGTH * (len(lengths) - _WINDOW_WORDS):
            return True
        is_decisive = self._is_decisive_script.take(words.script_indexes)
        return bool(is_decisive.any() and _sum_windows(lengths * is_decisive).max() >= _MIN_WINDOW_LETTERS)

    def _select_windows(self, words: WordAffixes, key_votes: _KeyVotes) -> NDArray[np.intp]:
        """Return the first word of the windows whose votes for targets are the largest share of the possible votes."""
        is_in_script = self._is_target_script.take(words.script_indexes)
        if not is_in_script.any():
            return np.zeros(0, np.intp)
        prefixes, suffixes = ((hashes >> (32 - INDEX_BITS)).astype(np.intp) for hashes in words.hash_affixes())
        target_votes, max_votes = (
            _sum_windows((votes.take(prefixes) + votes.take(suffixes)) * is_in_script) for votes in key_votes
        )
        shares = target_votes / (max_votes + VOTE_MASK)
        windows = np.flatnonzero(shares >= _MIN_VOTE_SHARE)
        if len(windows):
            letter_counts = _sum_windows((words.ends - words.starts) * is_in_script)
            windows = windows[letter_counts[windows] >= _MIN_WINDOW_LETTERS]
        return windows[np.argsort(shares[windows], kind="stable")[-_MAX_SCORED_WINDOWS_PER_PAGE:]] * _WINDOW_STEP

    def _find_relatives(self, language: str) -> NDArray[np.bool_]:
        """A document can join the paragraphs of a macrolanguage and of its members."""
        languages = self._ranker.models.columns["language"].tolist()
        macrolanguages = [other for other in languages if language in list_member_languages(other)]
        return self._ranker.find_models([*list_member_languages(language), *macrolanguages])

    def _tabulate_votes(self) -> _KeyVotes:
        index = self._ranker.index
        # The models of a row are sorted by their votes.
        key_votes = np.zeros((2, len(index)), np.uint8)
        key_votes[1] = index[:, 0] & VOTE_MASK
        is_target_entry = self._is_target_model.repeat(1 << VOTE_BITS)
        keys, ranks = np.divmod(np.flatnonzero(is_target_entry[index]), index.shape[1])
        np.maximum.at(key_votes[0], keys, (index[keys, ranks] & VOTE_MASK).astype(np.uint8))
        return _KeyVotes(for_targets=key_votes[0], for_any_model=key_votes[1])

    def _match_passages(self, passages: list[str]) -> NDArray[np.bool_]:
        """Return whether a target model fits each passage, and about as well as the best model."""
        is_match = np.zeros(len(passages), np.bool_)
        if passages:
            features = extract_features(passages)
            votes = self._ranker.count_votes(features)
            ranking = self._ranker.rank(features, self._ranker.select_candidates(features, votes, _RIVAL_VOTE_RATIO))
            min_scores = -_MAX_DEFICIT_PER_WORD * features.word_counts
            min_scores[ranking.texts[ranking.winners]] += ranking.scores[ranking.winners]
            is_close = self._is_target_model[ranking.models] & (ranking.scores >= min_scores[ranking.texts])
            entropies = ranking.words.compute_entropies(features)
            is_language = entropies <= _MAX_ENTROPY_RATIO * self._ranker.models.columns["entropy"].take(ranking.models)
            is_match[ranking.texts[is_close & is_language]] = True
        return is_match


@cache
def load_prefilter(model: LanguageModelSpec) -> LanguagePrefilter:
    return LanguagePrefilter(model)


def _clean_raw_text(text: str) -> tuple[str, NDArray[np.uint32]]:
    """Return `text` and its code points, without mojibake and in NFC. The other changes of cleaning affect no vote."""
    code_points = _get_code_points(text)
    is_inspected = code_points > 127
    # Both show in the non-ASCII characters and the one before each, which are a small part of most pages.
    is_inspected[:-1] |= is_inspected[1:]
    excerpt = code_points[is_inspected].tobytes().decode("utf-32-le", "replace")
    if MOJIBAKE.search(excerpt) or not unicodedata.is_normalized("NFC", excerpt):
        lines = (clean_text(line) if _needs_cleaning(line) else line for line in text.split("\n"))
        text = "\n".join([" ", *lines, ""])
        code_points = _get_code_points(text)
    return text, code_points


def _needs_cleaning(line: str) -> bool:
    """Repair is slow, and a single damaged character leaves the other words of a line intact."""
    return not line.isascii() and (len(MOJIBAKE.findall(line)) > 1 or not unicodedata.is_normalized("NFC", line))


def _get_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def _sum_windows(values: NDArray[np.integer]) -> NDArray[np.int32]:
    """`values` has one element for each word, and must not be empty. The last windows are shorter."""
    sums = np.add.reduceat(values, np.arange(0, len(values), _WINDOW_STEP), dtype=np.int32)
    sums[:-1] += sums[1:]
    return sums
