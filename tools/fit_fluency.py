"""Measures ordinary text in each language, to which `fluency_score` is relative.

    python tools/fit_fluency.py DATA_DIRECTORY

Run it again after the built-in language model changes. It reads langid/flores.tsv.gz (FLORES-200) and
langid/web-excerpts.tsv.xz (HPLT), and no quality label. A language needs both: the excerpts show how much web text
varies, and FLORES keeps the limit clear of edited text where the excerpts are in another language or spelling.
"""

import gzip
import json
import lzma
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from vernacorpus_core.text.langid.labels import parse_label
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_curation.filters.taggers.fluency import REFERENCES_PATH, FluencyReference, compute_deviations
from vernacorpus_curation.filters.taggers.fluency_signals import TextSignals, measure_signals

# tools/langid trains on no sentence or excerpt whose index is a multiple of this.
FOLD_COUNT = 4
SENTENCES_PER_DOCUMENT = 7
# An excerpt is from a template if more than this share of its word 4-grams is in earlier excerpts.
MAX_SEEN_NGRAM_SHARE = 0.1
MIN_EXCERPT_COUNT = 5
# The limit of the deviation, unless one of the next two constants raises it.
MAX_DEVIATION = 8.0
MIN_KEPT_EXCERPT_SHARE = 0.97
MIN_MARGIN_ABOVE_EDITED_TEXT = 6.5


def read_texts_by_tag(lines):
    texts_by_tag = defaultdict(list)
    for line in lines:
        tag, _, text = line.rstrip("\n").partition("\t")
        texts_by_tag[tag].append(text)
    return texts_by_tag


def select_held_out_excerpts(excerpts):
    """Templated pages are left out, because the language model has been trained on their other copies."""
    seen_ngrams = set()
    for index, excerpt in enumerate(excerpts):
        words = excerpt.split()
        ngrams = set(zip(words, words[1:], words[2:], words[3:], strict=False))
        if index % FOLD_COUNT == 0 and len(ngrams & seen_ngrams) <= MAX_SEEN_NGRAM_SHARE * len(ngrams):
            yield excerpt
        seen_ngrams |= ngrams


def join_held_out_sentences(sentences):
    held_out = sentences[::FOLD_COUNT]
    for start in range(0, len(held_out) - SENTENCES_PER_DOCUMENT + 1, SENTENCES_PER_DOCUMENT):
        yield " ".join(held_out[start : start + SENTENCES_PER_DOCUMENT])


def measure_by_label(texts_by_tag, select_texts):
    """Return, for each label, the signals of each tag that has the label."""
    signals_by_label = defaultdict(list)
    for tag, tag_texts in texts_by_tag.items():
        texts = [clean_text(text) for text in select_texts(tag_texts)]
        sums, counts, labels = measure_signals(texts, [parse_label(tag)[0]] * len(texts))
        label = Counter(labels).most_common(1)[0][0]
        is_valid = (np.array(labels) == label) & counts.all(axis=1)
        if is_valid.sum() >= MIN_EXCERPT_COUNT:
            signals_by_label[label].append(TextSignals(sums=sums[is_valid], counts=counts[is_valid], labels=[]))
    return signals_by_label


def compute_statistics(tag_signals):
    """Return each signal's median and standard deviation. The latter comes from quantiles, so junk barely moves it."""
    values = np.concatenate([signals.sums / signals.counts for signals in tag_signals])
    low, median, high = np.quantile(values, [0.16, 0.5, 0.84], axis=0)
    return median, (high - low) / 2


def main(data_directory):
    with gzip.open(data_directory / "langid/flores.tsv.gz", "rt", encoding="utf-8", newline="\n") as lines:
        edited_signals = measure_by_label(read_texts_by_tag(lines), join_held_out_sentences)
    with lzma.open(data_directory / "langid/web-excerpts.tsv.xz", "rt", encoding="utf-8", newline="\n") as lines:
        web_signals = measure_by_label(read_texts_by_tag(lines), select_held_out_excerpts)
    labels = sorted(edited_signals.keys() & web_signals.keys())
    statistics = {label: compute_statistics(web_signals[label]) for label in labels}
    # A sample from a few sites varies less than the language does.
    min_standard_deviations = np.median([deviations for _, deviations in statistics.values()], axis=0)
    rows = []
    for label, (medians, own_standard_deviations) in statistics.items():
        standard_deviations = np.maximum(own_standard_deviations, min_standard_deviations)
        limits = [MAX_DEVIATION]
        for signals in web_signals[label]:
            deviations = compute_deviations(signals, medians, standard_deviations)
            limits.append(np.quantile(deviations, MIN_KEPT_EXCERPT_SHARE))
        for signals in edited_signals[label]:
            deviations = compute_deviations(signals, medians, standard_deviations)
            limits.append(np.median(deviations) + MIN_MARGIN_ABOVE_EDITED_TEXT)
        reference = FluencyReference(
            medians=medians.round(3).tolist(),
            standard_deviations=standard_deviations.round(3).tolist(),
            max_deviation=round(max(limits), 1),
        )
        rows.append(f"{json.dumps(label)}: {json.dumps(reference._asdict())}")
    REFERENCES_PATH.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    print(f"{len(rows)} references")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
