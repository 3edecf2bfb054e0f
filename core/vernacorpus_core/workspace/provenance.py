"""How and why a response was requested. The crawl stores this in a WARC header, and the corpus in a column."""

import json
from typing import NamedTuple

PROVENANCE_HEADER = "Vernacorpus-Provenance"


class Provenance(NamedTuple):
    locale: str | None = None
    accept_language: str | None = None
    timezone: str | None = None
    proxy_country: str | None = None
    country_verified: bool = False
    rendered: bool = False
    seed: str | None = None
    seed_origin: str | None = None
    seed_genre: str | None = None
    # page, image, frame, or evidence (an English version that was sampled to detect translations).
    purpose: str = "page"
    # The hreflang value under which another page linked to this one.
    hreflang: str | None = None
    # The URLs that redirected to this one, in request order.
    redirects: tuple[str, ...] = ()
    # The site files that were checked before the request, and allowed it.
    opt_out_checks: tuple[str, ...] = ()

    def to_header(self) -> str:
        return json.dumps({name: value for name, value in self._asdict().items() if value}, separators=(",", ":"))

    @classmethod
    def from_header(cls, header_value: str | None) -> Provenance:
        fields = json.loads(header_value) if header_value else {}
        return cls(**{name: fields[name] for name in cls._fields if name in fields})
