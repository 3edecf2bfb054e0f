"""Fits the weights of the variety classifier, and prints a cross-validation on the news that it is fitted on.

    apt-get download libreoffice-l10n-{pt,pt-br} firefox-esr-l10n-{pt-pt,pt-br,es-es,es-ar,es-cl,es-mx}
    for package in *.deb; do dpkg -x "$package" ROOT; done
    python -m tools.fit_varieties DATA ROOT

A weight is the smoothed log ratio of a feature's counts in the two branches. Native news supplies the vocabulary.
Translations of the same source into both branches cancel the topic. The data is DSLCC 2.0 (Tan, Zampieri, Ljubešić and
Tiedemann; CC0), NTREX (Microsoft; CC BY-SA 4.0), and the messages of LibreOffice and Firefox (their translators;
MPL 2.0).
"""

import argparse
import gettext
import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from benchmarks.variety_data import join_excerpts, read_articles, read_excerpts
from vernacorpus_core.text.langid import varieties
from vernacorpus_core.text.langid.varieties import VarietyModel, count_region_markers, extract_features

MODEL_DIRECTORY = Path(varieties.__file__).parent / "data/varieties"
# For each branch: the locale of its native news, and the locales of its translations.
NEWS_LOCALES = {"por": ("pt-PT", "pt-BR"), "spa": ("es-ES", "es-AR")}
TRANSLATION_LOCALES = {"por": (["pt-PT"], ["pt-BR"]), "spa": (["es-ES"], ["es-AR", "es-CL", "es-MX"])}
LIBREOFFICE_DIRECTORIES = {"pt-PT": "pt", "pt-BR": "pt_BR"}
SMOOTHING_COUNT = 3.0
MIN_WEIGHT = 0.3
# Programs repeat their terms, so a feature's count in their messages is raised to this power.
MESSAGE_COUNT_EXPONENT = 0.6
FOLD_COUNT = 3
_MESSAGE_VALUE = re.compile(r"(?m)^[^#=\n]*= *(.+)")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|<[^<>]*>|[%$]\w+")

type FeatureCounts = dict[str, float]


def read_messages(root: Path, tag: str) -> Iterator[str]:
    archive_path = root / f"usr/lib/firefox-esr/browser/extensions/langpack-{tag}@firefox-esr.mozilla.org.xpi"
    with zipfile.ZipFile(archive_path) as archive:
        for name in archive.namelist():
            if name.endswith((".ftl", ".properties")):
                yield from _MESSAGE_VALUE.findall(archive.read(name).decode())
    if directory := LIBREOFFICE_DIRECTORIES.get(tag):
        for path in (root / "usr/lib/libreoffice/program/resource" / directory).glob("*/*.mo"):
            with path.open("rb") as file:
                yield from gettext.GNUTranslations(file)._catalog.values()


def count_features(texts: Iterable[str]) -> Counter[str]:
    counts = Counter()
    for text in texts:
        counts.update(extract_features(text))
    return counts


def count_message_features(root: Path, tags: list[str]) -> FeatureCounts:
    counts = Counter()
    for tag in tags:
        messages = {_PLACEHOLDER.sub("X", re.sub("[~_]", "", message)) for message in read_messages(root, tag)}
        counts.update(count_features(message for message in messages if message.count(" ") >= 3))
    return {feature: (count / len(tags)) ** MESSAGE_COUNT_EXPONENT for feature, count in counts.items()}


def fit_weights(sources: list[list[FeatureCounts]]) -> dict[str, float]:
    """Each of `sources` has the counts of the two branches, which are scaled to the same total."""
    branch_counts = [Counter(), Counter()]
    for source in sources:
        totals = [sum(counts.values()) for counts in source]
        for merged_counts, counts, total in zip(branch_counts, source, totals, strict=True):
            scale = min(totals) / total
            merged_counts.update({feature: count * scale for feature, count in counts.items()})
    first_counts, second_counts = branch_counts
    weights = {
        feature: math.log((first_counts[feature] + SMOOTHING_COUNT) / (second_counts[feature] + SMOOTHING_COUNT))
        for feature in sorted({*first_counts, *second_counts})
    }
    return {feature: round(weight, 2) for feature, weight in weights.items() if abs(weight) >= MIN_WEIGHT}


def omit_fold(texts: list[str], fold: int | None) -> list[str]:
    return [text for index, text in enumerate(texts) if index % FOLD_COUNT != fold]


def fit_fold(
    language: str,
    excerpts: dict[str, list[str]],
    articles: dict[str, list[str]],
    message_counts: list[FeatureCounts],
    fold: int | None,
) -> dict[str, float]:
    news_counts = []
    for news_tag, tags in zip(NEWS_LOCALES[language], TRANSLATION_LOCALES[language], strict=True):
        branch_articles = [article for tag in tags for article in omit_fold(articles.get(tag, []), fold)]
        sentences = [sentence for article in branch_articles for sentence in article.split("\n")]
        news_counts.append(count_features([*omit_fold(excerpts[news_tag], fold), *sentences]))
    return fit_weights([message_counts, news_counts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("root", type=Path)
    arguments = parser.parse_args()
    excerpts = read_excerpts(arguments.data, is_held_out=False)
    articles = read_articles(arguments.data, is_held_out=False)
    for language, settings in yaml.safe_load((MODEL_DIRECTORY / "branches.yaml").read_text()).items():
        message_counts = [count_message_features(arguments.root, tags) for tags in TRANSLATION_LOCALES[language]]
        results: dict[str, Counter[str | None]] = {}
        for fold in range(FOLD_COUNT):
            weights = fit_fold(language, excerpts, articles, message_counts, fold)
            model = VarietyModel.from_settings(settings, weights)
            for tag in (tag for tags in TRANSLATION_LOCALES[language] for tag in tags):
                news_texts = join_excerpts(excerpts.get(tag, [])[fold::FOLD_COUNT])
                for name, texts in (("news", news_texts), ("NTREX", articles.get(tag, [])[fold::FOLD_COUNT])):
                    for text in texts:
                        prediction = model.predict(text, count_region_markers(text, language))
                        results.setdefault(f"{tag} {name}", Counter())[prediction.region] += 1
        for name, counts in results.items():
            print(f"{name}: {dict(counts.most_common())}")
        weights = fit_fold(language, excerpts, articles, message_counts, fold=None)
        (MODEL_DIRECTORY / f"{language}.json").write_text(json.dumps(weights, ensure_ascii=False, indent=0) + "\n")


if __name__ == "__main__":
    main()
