import random

import pytest

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_curation.mix.quotas import Stratum, compute_quotas

MEXICO, SPAIN, SPANISH = (Stratum("spa", "Latn", tag) for tag in ("es-MX", "es-ES", "es"))
POLISH = Stratum("pol", "Latn", "pl")


def get_quotas(tokens, targets, alpha=0.3, budget=None, max_epochs=4):
    locales = {stratum.locale: {"target": targets.get(stratum.locale, {})} for stratum in tokens}
    plan = Plan.model_validate({"name": "test", "locales": locales, "mix": {"max_epochs": max_epochs}})
    return compute_quotas(
        plan,
        {stratum: CorpusSize(documents=count // 100, tokens=count) for stratum, count in tokens.items()},
        alpha,
        budget,
        {stratum: max_epochs * count for stratum, count in tokens.items()},
    )


def test_varieties_share_their_language_by_target():
    targets = {"es-MX": {"tokens": 3000}, "es-ES": {"documents": 10}}
    quotas = get_quotas({MEXICO: 5000, SPAIN: 5000, POLISH: 10_000}, targets, budget=8000)
    assert quotas == {MEXICO: 3000, SPAIN: 1000, POLISH: 4000}


@pytest.mark.parametrize(
    ("budget", "spain_tokens", "bare_tokens"),
    [(50_000, 50_000, 0), (130_000, 100_000, 30_000), (None, 100_000, 200_000), (10**7, 120_000, 800_000)],
)
def test_locale_with_a_target_is_filled_before_the_bare_locale(budget, spain_tokens, bare_tokens):
    quotas = get_quotas({SPAIN: 30_000, SPANISH: 200_000}, {"es-ES": {"tokens": 100_000}}, budget=budget)
    assert quotas == {SPAIN: spain_tokens, SPANISH: bare_tokens}


def test_max_epochs_limits_the_tokens_reserved_for_a_target():
    quotas = get_quotas({MEXICO: 3000, SPANISH: 1000}, {"es-MX": {"tokens": 10**9}})
    assert quotas == {MEXICO: 12_000, SPANISH: 1000}


def test_excess_over_max_epochs_goes_to_other_languages():
    assert get_quotas({SPANISH: 100_000, POLISH: 1000}, {}, alpha=0, budget=50_000) == {SPANISH: 46_000, POLISH: 4000}


def test_default_budget_is_the_smallest_that_omits_nothing():
    rng = random.Random(0)
    for _ in range(200):
        tokens = {stratum: int(10 ** rng.uniform(3, 7)) for stratum in (MEXICO, SPAIN, SPANISH, POLISH)}
        targets = {stratum.locale: {"tokens": rng.randint(1, 10**6)} for stratum in rng.sample(list(tokens), 2)}
        alpha = rng.choice([0, 0.3, 0.7, 1])
        max_epochs = rng.randint(2, 6)
        quotas = get_quotas(tokens, targets, alpha, max_epochs=max_epochs)
        assert all(tokens[stratum] <= quotas[stratum] <= max_epochs * tokens[stratum] for stratum in tokens)
        assert sum(get_quotas(tokens, targets, alpha, sum(quotas.values()), max_epochs).values()) == pytest.approx(
            sum(quotas.values()), abs=3
        )
        reduced_quotas = get_quotas(tokens, targets, alpha, int(sum(quotas.values()) * 0.99), max_epochs)
        assert any(reduced_quotas[stratum] < tokens[stratum] for stratum in tokens)
