"""Computes how many tokens each language, script and locale contributes to the mix."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import parse_locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.needs import CorpusSize


class Stratum(NamedTuple):
    """A group of documents that is sampled at one rate."""

    language: str
    script: str
    locale: str

    @property
    def label(self) -> str:
        return f"{self.language}_{self.script}"


class _Demand(NamedTuple):
    """What a language or a stratum requests from a total number of tokens."""

    weight: float
    # The tokens that include each document once.
    full_tokens: float
    # The limit that `max_epochs` sets.
    max_tokens: float
    # The tokens that it gets before any demand exceeds its own `reserved_tokens`.
    reserved_tokens: float = 0.0

    def get_tokens(self, scale: float) -> float:
        return min(max(scale * self.weight, self.reserved_tokens), self.max_tokens)


def compute_quotas(
    plan: Plan,
    sizes: Mapping[Stratum, CorpusSize],
    alpha: float,
    budget: int | None,
    max_tokens: Mapping[Stratum, int],
) -> dict[Stratum, int]:
    """Divide `budget` among languages, then among their strata. None is the smallest budget that omits no document.

    `max_tokens` is the size of each stratum with every document repeated as often as `max_epochs` allows.
    """
    sizes_by_language: dict[str, dict[Stratum, CorpusSize]] = {}
    for stratum, size in sizes.items():
        sizes_by_language.setdefault(stratum.language, {})[stratum] = size
    target_tokens = _compute_target_tokens(plan, sizes)
    factors = _get_weight_factors(plan)
    stratum_demands = {}
    language_demands = {}
    for language, language_sizes in sizes_by_language.items():
        demands = _build_stratum_demands(language_sizes, target_tokens, max_tokens)
        stratum_demands[language] = demands
        language_demands[language] = _Demand(
            weight=factors.get(language, 1.0) * sum(size.tokens for size in language_sizes.values()) ** alpha,
            full_tokens=_compute_min_total(demands),
            max_tokens=sum(demand.max_tokens for demand in demands.values()),
        )
    language_quotas = _allocate_tokens(budget or _compute_min_total(language_demands), language_demands)
    quotas: dict[Stratum, float] = {}
    for language, demands in stratum_demands.items():
        quotas |= _allocate_tokens(language_quotas[language], demands)
    return {stratum: round(quota) for stratum, quota in quotas.items()}


def _get_weight_factors(plan: Plan) -> dict[str, float]:
    """Return `mix.weights` by ISO 639-3 code, or raise `UserError` for a language that no locale of the plan has."""
    planned_languages = {code for locale in plan.parsed_locales.values() for code in locale.languages}
    factors: dict[str, float] = {}
    for name, weight in plan.mix.weights.items():
        codes = parse_locale(name).languages
        if planned_languages.isdisjoint(codes):
            raise UserError(f"mix.weights names '{name}', but the plan's locales are: {', '.join(plan.locales)}.")
        factors |= dict.fromkeys(codes, weight)
    return factors


def _compute_target_tokens(plan: Plan, sizes: Mapping[Stratum, CorpusSize]) -> dict[Stratum, float]:
    """Return each stratum's part of its locale's target, in tokens. Strata without a target are omitted."""
    target_tokens = {}
    for stratum in sizes:
        if target := plan.locales[stratum.locale].target:
            locale_sizes = [size for other, size in sizes.items() if other.locale == stratum.locale]
            token_ratio = (target.tokens or 0) / sum(size.tokens for size in locale_sizes)
            document_ratio = (target.documents or 0) / sum(size.documents for size in locale_sizes)
            target_tokens[stratum] = sizes[stratum].tokens * max(token_ratio, document_ratio)
    return target_tokens


def _build_stratum_demands(
    sizes: Mapping[Stratum, CorpusSize], target_tokens: Mapping[Stratum, float], max_tokens: Mapping[Stratum, int]
) -> dict[Stratum, _Demand]:
    """Weigh the strata of one language by their targets, or else by their sizes.

    If some strata have no target, the targets of the others are reserved.
    """
    targets = {stratum: target_tokens[stratum] for stratum in sizes if stratum in target_tokens}
    scale = sum(sizes[stratum].tokens for stratum in targets) / (sum(targets.values()) or 1)
    reservations = targets if len(targets) < len(sizes) else {}
    return {
        stratum: _Demand(
            weight=targets[stratum] * scale if stratum in targets else size.tokens,
            full_tokens=min(size.tokens, max_tokens[stratum]),
            max_tokens=max_tokens[stratum],
            reserved_tokens=min(reservations.get(stratum, 0.0), max_tokens[stratum]),
        )
        for stratum, size in sizes.items()
    }


def _compute_min_total[Key](demands: Mapping[Key, _Demand]) -> float:
    """Return the smallest total for which `_allocate_tokens` gives every demand its `full_tokens`."""
    unmet_demands = [demand for demand in demands.values() if demand.full_tokens > demand.reserved_tokens]
    scale = max((demand.full_tokens / demand.weight for demand in unmet_demands), default=0.0)
    return sum(demand.get_tokens(scale) for demand in demands.values())


def _allocate_tokens[Key](total: float, demands: Mapping[Key, _Demand]) -> dict[Key, float]:
    """Divide `total` by weight, with each share between its demand's `reserved_tokens` and `max_tokens`.

    If `total` does not cover the reservations, only they share it.
    """
    if total < sum(demand.reserved_tokens for demand in demands.values()):
        demands = {
            key: demand._replace(max_tokens=demand.reserved_tokens, reserved_tokens=0.0)
            for key, demand in demands.items()
        }
    # The sum of the shares is piecewise linear in the scale, with a breakpoint at each demand's two bounds.
    scales = sorted(
        {bound / demand.weight for demand in demands.values() for bound in (demand.reserved_tokens, demand.max_tokens)}
    )
    totals = [sum(demand.get_tokens(scale) for demand in demands.values()) for scale in scales]
    total_scale = float(np.interp(total, totals, scales))
    return {key: demand.get_tokens(total_scale) for key, demand in demands.items()}
