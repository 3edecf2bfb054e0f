"""Scores held-out pages under each candidate threshold, and chooses a fold's thresholds from the other folds' pages."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.extraction_pages import HELD_OUT_SOURCES, LabelledPage, average_by_source, compute_f1
from tools.extraction.application_pages import APPLICATION_SOURCE
from tools.extraction.examples import get_page_types
from vernacorpus_core.text.extraction.assembly import assemble_content
from vernacorpus_core.text.extraction.network import BlockClassifier
from vernacorpus_core.text.extraction.preparation import prepare_page
from vernacorpus_core.text.extraction.selection import select_blocks
from vernacorpus_core.text.main_text import score_batch
from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES, PageType
from vernacorpus_core.text.parsing import parse_html

_CANDIDATE_PROBABILITIES = (0.5, 0.6, 0.7, 0.75, 0.8, 0.9)
_CANDIDATE_SCORES = (-1.5, -1.0, -0.5, 0.0, 0.3, 0.6)
_MAX_REJECTED_ARTICLE_SHARE = 0.01


class Thresholds(NamedTuple):
    min_non_content_probability: float
    min_score_by_type: dict[PageType, float]


class PageTrial(NamedTuple):
    """One page's results under each candidate threshold, from the model that held out its fold."""

    gold: dict[str, Any]
    fold: int
    type_by_probability: dict[float, PageType]
    # By predicted type and minimum block score.
    f1_scores: dict[tuple[PageType, float], float]


class PageResult(NamedTuple):
    gold: dict[str, Any]
    page_type: PageType
    f1: float


def run_trial(labelled_page: LabelledPage, fold: int, classifier: BlockClassifier) -> PageTrial:
    gold = labelled_page.gold
    page = prepare_page(parse_html(labelled_page.body, labelled_page.content_type), gold["url"])
    batch = score_batch([page], classifier) if page.outline.texts else None
    type_by_probability = {
        probability: batch.choose_types(probability)[0] if batch else PageType.UTILITY
        for probability in _CANDIDATE_PROBABILITIES
    }
    candidates = [(page_type, score) for page_type in set(type_by_probability.values()) for score in _CANDIDATE_SCORES]
    if gold["source"] == APPLICATION_SOURCE:
        # These labels give only a type and part of the text.
        f1_scores = dict.fromkeys(candidates, 0.0)
    elif batch is None:
        f1_scores = dict.fromkeys(candidates, compute_f1(gold, ""))
    else:
        labels = classifier.vocabulary.find_boilerplate_labels(batch.labels)
        f1_scores = {}
        f1_by_mask: dict[bytes, float] = {}
        for page_type, score in candidates:
            (keep_mask,) = select_blocks(
                [batch.pages[0].outline], batch.features, batch.block_scores, labels, [page_type], {page_type: score}
            )
            if (mask := bytes(keep_mask)) not in f1_by_mask:
                f1_by_mask[mask] = compute_f1(gold, assemble_content(page.outline, keep_mask, page.base_url).text)
            f1_scores[page_type, score] = f1_by_mask[mask]
    return PageTrial(gold=gold, fold=fold, type_by_probability=type_by_probability, f1_scores=f1_scores)


def choose_thresholds(trials: Iterable[PageTrial]) -> Thresholds:
    """Maximise the type accuracy within each set's limit on rejected articles, and then each predicted type's F1."""
    trials = [trial for trial in trials if trial.gold["source"] not in (*HELD_OUT_SOURCES, APPLICATION_SOURCE)]
    articles = [trial for trial in trials if PageType.ARTICLE in get_page_types(trial.gold)]
    article_sets = [
        [trial for trial in articles if ("page_type" in trial.gold) is is_typed] for is_typed in (True, False)
    ]
    typed_trials = [trial for trial in trials if "page_type" in trial.gold]

    def rank_probability(probability: float) -> tuple[float, float]:
        rejected_share = max(
            fmean(trial.type_by_probability[probability] not in DEFAULT_PAGE_TYPES for trial in article_set)
            for article_set in article_sets
        )
        accuracy = fmean(trial.type_by_probability[probability] in get_page_types(trial.gold) for trial in typed_trials)
        return -max(rejected_share, _MAX_REJECTED_ARTICLE_SHARE), accuracy

    probability = max(_CANDIDATE_PROBABILITIES, key=rank_probability)
    f1_sums = {page_type: dict.fromkeys(_CANDIDATE_SCORES, 0.0) for page_type in PageType}
    for trial in trials:
        page_type = trial.type_by_probability[probability]
        for score in _CANDIDATE_SCORES:
            f1_sums[page_type][score] += trial.f1_scores[page_type, score]
    return Thresholds(
        min_non_content_probability=probability,
        min_score_by_type={page_type: max(sums, key=sums.__getitem__) for page_type, sums in f1_sums.items()},
    )


def apply_thresholds(trial: PageTrial, thresholds: Thresholds) -> PageResult:
    page_type = trial.type_by_probability[thresholds.min_non_content_probability]
    f1 = trial.f1_scores[page_type, thresholds.min_score_by_type[page_type]]
    return PageResult(gold=trial.gold, page_type=page_type, f1=f1)


def summarise_trials(trials: list[PageTrial]) -> dict[str, Any]:
    """Return the figures of each data set, with no page scored under thresholds that its own fold helped to choose."""
    folds = sorted({trial.fold for trial in trials})
    thresholds_by_fold = {fold: choose_thresholds(trial for trial in trials if trial.fold != fold) for fold in folds}
    summary = summarise_results(apply_thresholds(trial, thresholds_by_fold[trial.fold]) for trial in trials)
    return summary | {"thresholds_by_fold": thresholds_by_fold, "thresholds_for_all": choose_thresholds(trials)}


def summarise_results(results: Iterable[PageResult]) -> dict[str, Any]:
    results_by_set = defaultdict(list)
    for result in results:
        gold = result.gold
        set_name = "page-types" if "page_type" in gold else "applications" if "page_types" in gold else "extraction"
        results_by_set[set_name].append(result)
    summary = {}
    for set_name, set_results in results_by_set.items():
        article_types = [page_type for gold, page_type, _ in set_results if PageType.ARTICLE in get_page_types(gold)]
        type_scores = ((gold["source"], page_type in get_page_types(gold)) for gold, page_type, _ in set_results)
        summary[set_name] = {
            "type_accuracy": average_by_source(type_scores),
            "articles": len(article_types),
            "rejected_articles": sum(page_type not in DEFAULT_PAGE_TYPES for page_type in article_types),
        }
        if set_name != "applications":
            summary[set_name]["f1"] = average_by_source((gold["source"], f1) for gold, _, f1 in set_results)
    return summary
