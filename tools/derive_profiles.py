"""Derives curation/vernacorpus_curation/filters/profiles.jsonl from public sentences, with our own word splitting.

    python tools/derive_profiles.py [DATA_DIRECTORY]

It reads these files of langid/, and nothing that the benchmarks report on:
- flores.tsv.gz (FLORES-200, parallel) and web-sentences.tsv.gz (Leipzig corpora). Each bound is a base value for
  English, scaled by the language's statistics.
- web-excerpts.tsv.xz (HPLT), which only lowers the bound on stop words.
- word-frequencies.tsv.xz (Unilex), for the languages that FLORES lacks.
"""

import dataclasses
import gzip
import lzma
import sys
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import orjson
import yaml

from vernacorpus_core.plan.locales import get_iso3_code, parse_locale
from vernacorpus_core.plan.rule_table import DUPLICATE_NGRAM_SIZES, TOP_NGRAM_SIZES
from vernacorpus_core.text.langid.labels import get_close_group, parse_label
from vernacorpus_core.text.langid.scripts import detect_script
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_core.text.words import FULL_STOP, UNSPACED, split_texts, split_words
from vernacorpus_curation.filters.measurements import measure_with_profile
from vernacorpus_curation.filters.profiles import ANY_SCRIPT, Profile
from vernacorpus_curation.filters.prose import match_stop_words

ROOT = Path(__file__).resolve().parent.parent
PROFILE_OVERRIDES = yaml.safe_load((ROOT / "tools/profile_facts.yaml").read_bytes())
TRANSLITERATIONS = PROFILE_OVERRIDES.pop("transliterations")
SENTENCES_PER_DOCUMENT = 10
# A stop word occurs in at least this share of the sentences.
MIN_STOP_WORD_FREQUENCY = 0.02
MAX_STOP_WORDS = 80

# The bound on stop words is at most this fraction of their median share in web text, which has many names.
MAX_WEB_STOP_WORD_FRACTION = 0.42
MAX_WEB_EXCERPTS = 100
# Many word lists come from Bibles, whose frequent words are rarer in other text.
WORD_LIST_STOP_WORD_FRACTION = 0.12
WORD_LIST_STOP_WORDS = 50
MIN_WORD_LIST_SIZE = 300
DISTINCT_WORDS_WINDOW = 100

NGRAM_RULES = [f"max_top_{size}gram" for size in TOP_NGRAM_SIZES] + [
    f"max_duplicate_{size}grams" for size in DUPLICATE_NGRAM_SIZES
]
NGRAM_BOUNDS = (0.2, 0.2, 0.2, 0.5, 0.48, 0.46, 0.44, 0.42, 0.4)
# The interleaved recipe keeps the stricter values of Gopher, C4 and FineWeb, and OBELICS' language score.
GOPHER_NGRAM_BOUNDS = (0.2, 0.18, 0.16, 0.15, 0.14, 0.13, 0.12, 0.11, 0.1)
INTERLEAVED_BOUNDS = {
    "min_whole_page_score": 0.8,
    "max_duplicate_paragraphs": 0.3,
    "max_duplicate_paragraph_characters": 0.2,
    "max_duplicate_lines": 0.3,
    "max_duplicate_line_characters": 0.2,
    "min_sentences": 4,
    "min_punctuated": None,
    "max_bullet_lines": 0.9,
    "max_ellipsis_lines": 0.3,
}
# Close languages, such as Bosnian, Croatian and Serbian, share the probability of a text between them.
CLOSE_LANGUAGE_OVERRIDES = {"bounds": {"min_language_score": 0.35}, "interleaved": {"min_whole_page_score": 0.5}}


def read_sentences(path, get_label):
    """Return the sentences of each language label. If two codes have the same label, the first is used."""
    by_code = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        for line in lines:
            code, _, sentence = line.rstrip("\n").partition("\t")
            by_code[code].append(" ".join(clean_text(sentence).split()))
    return add_transliterations({get_label(code): sentences for code, sentences in reversed(by_code.items())})


def add_transliterations(by_label):
    """Add the labels whose sentences are a letter-by-letter transliteration of another label's."""
    for label, (source, pairs) in TRANSLITERATIONS.items():
        letters = dict(pair.split(":") for pair in pairs.split())
        table = str.maketrans(letters | {old.upper(): new.title() for old, new in letters.items()})
        if source in by_label:
            by_label[label] = [sentence.translate(table) for sentence in by_label[source]]
    return by_label


def get_flores_label(code):
    language, script = code.split("_")
    return f"{get_iso3_code(language)}_{script}"


def get_web_label(code):
    return f"{get_iso3_code(code)}_{parse_locale(code).scripts[0]}"


def select_stop_words(sources, script):
    """Return the words that occur in many sentences of any of `sources`, excluding capitalised names."""
    shares = Counter()
    for sentences in sources:
        sentence_counts = Counter()
        for sentence, words in zip(sentences, split_texts(sentences), strict=True):
            words = words.select_words(words.has_letter)
            spellings = [
                sentence[start : start + size] for start, size in zip(words.starts, words.lengths, strict=True)
            ]
            lowered = [word.lower() for word in spellings[:1]] + [
                word for word in spellings[1:] if word == word.lower()
            ]
            sentence_counts.update({word for word in lowered if script == "Latn" or not word.isascii()})
        shares |= {word: count / len(sentences) for word, count in sentence_counts.items() if count >= 3}
    ranked = sorted(shares, key=lambda word: (-shares[word], word))[:MAX_STOP_WORDS]
    frequent_words = [word for word in ranked if shares[word] >= MIN_STOP_WORD_FREQUENCY]
    # People also write without tone marks and accents.
    unaccented_words = [strip_diacritics(word) for word in frequent_words] if script == "Latn" else []
    return " ".join(dict.fromkeys(frequent_words + unaccented_words))


def strip_diacritics(word):
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))


def compute_median_stats(profile, sentences):
    """Return the median of each measurement over documents built from `sentences`."""
    rows = []
    for start in range(0, len(sentences), SENTENCES_PER_DOCUMENT):
        blocks = sentences[start : start + SENTENCES_PER_DOCUMENT]
        rows.append(measure_with_profile(profile, blocks, [0] * len(blocks), split_words("\n".join(blocks)), "und"))
    text = "\n".join(sentences)
    words = split_words(text)
    totals = {"word_character_share": words.lengths.sum() / len(text), "unspaced": (words.flags & UNSPACED > 0).mean()}
    return {name: median(getattr(row, name) for row in rows) for name in rows[0]._fields} | totals


def compute_stop_word_bound(median_share, is_unspaced):
    """Leave a wider margin for a small share and for dictionary-based word splitting, which both vary more."""
    lower_limit = 0 if is_unspaced else (median_share**0.5 - 0.18) ** 2
    return min(max(lower_limit, 0.25 * median_share), 0.45 * median_share)


def derive_language_profile(label, parallel, web, english):
    script = label.partition("_")[2]
    sources = [parallel, web] if web else [parallel]
    punctuated_share = sum(bool(split_words(sentence).gap_flags[-1] & FULL_STOP) for sentence in parallel) / len(
        parallel
    )
    profile_fields = {
        "word_ratio": round(len(split_words("\n".join(parallel))) / len(split_words("\n".join(english))), 2),
        "character_ratio": round(sum(map(len, parallel)) / sum(map(len, english)), 2),
        "punctuated": punctuated_share >= 0.6,
    }
    if len(get_close_group(label.partition("_")[0])) > 1:
        profile_fields |= CLOSE_LANGUAGE_OVERRIDES
    profile = Profile(label, **profile_fields | PROFILE_OVERRIDES.get(script, {}) | PROFILE_OVERRIDES.get(label, {}))
    # The stop word share is measured on sentences that were held out from selecting the stop words.
    held_out_profile = dataclasses.replace(
        profile, stop_words=select_stop_words([sentences[::2] for sentences in sources], script)
    )
    source_stats = [compute_median_stats(held_out_profile, sentences[1::2]) for sentences in sources]
    profile = dataclasses.replace(profile, stop_words=select_stop_words(sources, script))
    return add_bounds(profile, source_stats), source_stats


def derive_script_profile(script, members):
    """Return a profile without stop words whose bounds suit all of the script's languages."""
    profiles = [profile for profile, _ in members]
    profile_fields = {
        "word_ratio": round(median(profile.word_ratio for profile in profiles), 2),
        "character_ratio": round(median(profile.character_ratio for profile in profiles), 2),
        "punctuated": script != ANY_SCRIPT and all(profile.punctuated for profile in profiles),
    }
    source_stats = [stats for _, member_stats in members for stats in member_stats]
    return add_bounds(Profile(script, **profile_fields | PROFILE_OVERRIDES.get(script, {})), source_stats)


def add_bounds(profile, source_stats):
    def get_min(name):
        return min(stats[name] for stats in source_stats)

    def get_max(name):
        return max(stats[name] for stats in source_stats)

    ratio = profile.word_ratio
    # In a language with more words per sentence, n-grams repeat more often.
    ngram_scale = max(1, ratio) ** 0.5
    bounds = {name: bound * ngram_scale for name, bound in zip(NGRAM_RULES, NGRAM_BOUNDS, strict=True)}
    bounds |= {
        "min_distinct_words": 0.42 * get_min("distinct_words"),
        "min_words": round(20 * min(ratio, 1.25)),
        "max_words": round(2_000_000 * ratio, -3),
        "min_mean_word_length": max(1, 0.55 * get_min("mean_word_length")),
        "max_mean_word_length": 2 * get_max("mean_word_length") + 1,
        "max_hashes": 0.15 / ratio,
        "max_ellipses": 0.15 / ratio,
        "max_fragments": min(0.9, max(0.65, get_max("fragments") + 0.4)),
        "max_adult_terms": 0.025 / ratio,
        "max_gambling_terms": 0.04 / ratio,
    }
    if profile.stop_words:
        bounds["min_stop_words"] = compute_stop_word_bound(get_min("stop_words"), get_max("unspaced") > 0.5)
    if profile.punctuated:
        bounds["min_punctuated"] = 0.12
    bounds |= profile.bounds
    # Gopher divides repeated words by the whole text, spaces and marks included. We divide by the words.
    recipe_bounds = {
        name: round(float(bound * ngram_scale / (get_min("word_character_share") if "duplicate" in name else 1)), 3)
        for name, bound in zip(NGRAM_RULES, GOPHER_NGRAM_BOUNDS, strict=True)
    }
    # Gopher asks only that a text has some stop words, so the recipe takes the loosest bound.
    if profile.stop_words:
        recipe_bounds["min_stop_words"] = round(float(min(bounds["min_stop_words"], 0.25 * get_min("stop_words"))), 3)
    return dataclasses.replace(
        profile,
        bounds={name: round(float(bound), 3) for name, bound in bounds.items()},
        interleaved=INTERLEAVED_BOUNDS | recipe_bounds | profile.interleaved,
    )


def read_compressed_rows(path):
    with lzma.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        for line in lines:
            yield line.rstrip("\n").split("\t", 2)


def read_web_excerpts(path):
    """Return the first excerpts of each language label."""
    excerpts_by_code = defaultdict(list)
    for code, *columns in read_compressed_rows(path):
        if len(excerpts_by_code[code]) < MAX_WEB_EXCERPTS:
            excerpts_by_code[code].append(clean_text(" ".join(columns)))
    return {get_flores_label(code): excerpts for code, excerpts in excerpts_by_code.items()}


def limit_stop_word_bound(profile, excerpts):
    """Some excerpts are in a wrong language, which can only make the bound looser."""
    if not excerpts:
        return profile
    shares = [
        match_stop_words(words, profile).sum() / max(1, words.has_letter.sum()) for words in split_texts(excerpts)
    ]
    limit = round(float(MAX_WEB_STOP_WORD_FRACTION * median(shares)), 3)
    return dataclasses.replace(
        profile,
        bounds=profile.bounds | {"min_stop_words": min(limit, profile.bounds["min_stop_words"])},
        interleaved=profile.interleaved | {"min_stop_words": min(limit, profile.interleaved["min_stop_words"])},
    )


def read_word_frequencies(path):
    """Return each language label's words with their share of running text. The lists of one label are averaged."""
    frequencies_by_tag = defaultdict(dict)
    for tag, word, count_per_billion in read_compressed_rows(path):
        frequencies_by_tag[tag][word] = float(count_per_billion) / 1e9
    lists_by_label = defaultdict(list)
    for tag, frequencies in frequencies_by_tag.items():
        script = detect_script(" ".join(list(frequencies)[::20]))
        lists_by_label[f"{parse_label(tag)[0]}_{script}"].append(frequencies)
    frequencies_by_label = {}
    for label, lists in lists_by_label.items():
        frequencies_by_label[label] = Counter()
        for frequencies in lists:
            frequencies_by_label[label].update({word: share / len(lists) for word, share in frequencies.items()})
    return frequencies_by_label


def derive_word_list_profile(label, frequencies, base):
    """Return the fields that differ from the script's profile `base`, or None if the list is of no use."""
    ranked_words = frequencies.most_common()
    candidates = [clean_text(word).lower() for word, _ in ranked_words[:WORD_LIST_STOP_WORDS]]
    # ICU has no dictionary for these languages, so it would not find their words in unspaced text.
    if len(ranked_words) < MIN_WORD_LIST_SIZE or (split_words(" ".join(candidates)).flags & UNSPACED > 0).mean() > 0.5:
        return None
    stop_word_share = sum(share for _, share in ranked_words[:WORD_LIST_STOP_WORDS])
    unaccented_words = map(strip_diacritics, candidates) if label.endswith("_Latn") else ()
    mean_word_length = sum(len(word) * share for word, share in ranked_words) / frequencies.total()
    # The expected share of distinct words in a window. Each word that the list omits counts as distinct.
    distinct_share = sum(1 - (1 - share) ** DISTINCT_WORDS_WINDOW for _, share in ranked_words) / DISTINCT_WORDS_WINDOW
    distinct_share += max(0, 1 - frequencies.total())
    looser_bounds = {
        "min_distinct_words": min(base.bounds["min_distinct_words"], 0.42 * distinct_share),
        "min_mean_word_length": min(base.bounds["min_mean_word_length"], max(1, 0.5 * mean_word_length)),
        "max_mean_word_length": max(base.bounds["max_mean_word_length"], 2 * mean_word_length + 3),
    }
    bounds = {name: bound for name, bound in looser_bounds.items() if bound != base.bounds[name]}
    bounds["min_stop_words"] = WORD_LIST_STOP_WORD_FRACTION * min(stop_word_share, 0.6)
    return {
        "name": label,
        "base": base.name,
        "stop_words": " ".join(dict.fromkeys([*candidates, *unaccented_words])),
        "bounds": {name: round(bound, 3) for name, bound in bounds.items()},
    }


def main(data_directory):
    flores = read_sentences(data_directory / "langid/flores.tsv.gz", get_flores_label)
    web = read_sentences(data_directory / "langid/web-sentences.tsv.gz", get_web_label)
    languages = [
        derive_language_profile(label, flores[label], web.get(label), flores["eng_Latn"]) for label in sorted(flores)
    ]
    by_script = defaultdict(list, {ANY_SCRIPT: list(languages)})
    for member in languages:
        by_script[member[0].name.partition("_")[2]].append(member)
    script_profiles = {script: derive_script_profile(script, members) for script, members in sorted(by_script.items())}
    excerpts = read_web_excerpts(data_directory / "langid/web-excerpts.tsv.xz")
    language_profiles = [limit_stop_word_bound(profile, excerpts.get(profile.name)) for profile, _ in languages]
    word_list_profiles = []
    for label, frequencies in sorted(read_word_frequencies(data_directory / "langid/word-frequencies.tsv.xz").items()):
        base = script_profiles.get(label.partition("_")[2], script_profiles[ANY_SCRIPT])
        if label not in flores and (profile := derive_word_list_profile(label, frequencies, base)):
            word_list_profiles.append(profile)
    profiles = [*script_profiles.values(), *language_profiles, *word_list_profiles]
    (ROOT / "curation/vernacorpus_curation/filters/profiles.jsonl").write_bytes(
        b"".join(orjson.dumps(profile) + b"\n" for profile in profiles)
    )
    print(
        f"{len(language_profiles)} profiles from sentences, {len(word_list_profiles)} from word lists,"
        f" and {len(script_profiles) - 1} for scripts"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared/data")
