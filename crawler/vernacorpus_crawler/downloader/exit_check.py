"""Verifies a proxy's exit country by requesting a geolocation service through it."""

import asyncio
import json
import re
from collections import Counter
from dataclasses import replace
from typing import Literal, NamedTuple

from babel.core import get_global
from scrapy import Request
from scrapy.http import Response

from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.http_client import HttpClient
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import SUCCESS_STATUSES, BodyLimits
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest
from vernacorpus_crawler.job import CrawlJob

_TIMEOUT_SECONDS = 20
_BODY_LIMITS = BodyLimits(max_bytes=100_000)
_MAX_ATTEMPTS = 3
_RETRY_DELAY_SECONDS = 0.5
_COUNTRY_KEYS = ("countryCode", "country_code", "country_iso", "country", "code", "iso_code")
_PROXY_FAULT_MESSAGES = {
    "proxy_auth": "refuses the user name or password. Check them, and that your account covers this country",
    **dict.fromkeys(
        ("proxy_unreachable", "offline"),
        "does not answer. Check its scheme, host and port in the plan, and your connection",
    ),
}

type ExitFault = Literal["wrong_exit", "proxy"]


class LocaleStop(NamedTuple):
    reason: ExitFault
    message: str


class ExitCheckResult(NamedTuple):
    """`finding` is a message for the user. A locale with a `fault` must not be crawled."""

    message: str
    fault: ExitFault | None = None
    is_verified: bool = False


async def find_exit_faults(job: CrawlJob) -> dict[str, LocaleStop]:
    """Run `check_exits`, and return the locales that must stop."""
    results = await check_exits(job)
    return {
        tag: LocaleStop(reason=result.fault, message=f"{tag}: {result.message}")
        for tag, result in results.items()
        if result.fault
    }


async def check_exits(job: CrawlJob) -> dict[str, ExitCheckResult]:
    """Check every locale's exit, and set `country_verified` in `job.identities`."""
    client = HttpClient(AddressGuard.from_plan(job.plan))
    try:
        results = await asyncio.gather(
            *(_check_exit(client, identity, job.plan.exit_check) for identity in job.identities.values())
        )
    finally:
        await client.close()
    result_by_tag = dict(zip(job.identities, results, strict=True))
    for tag, result in result_by_tag.items():
        job.identities[tag] = replace(job.identities[tag], country_verified=result.is_verified)
    return result_by_tag


async def _check_exit(client: HttpClient, identity: Identity, service_url: str | None) -> ExitCheckResult:
    if not identity.proxy:
        return ExitCheckResult("no proxy; requests go direct, and the country is recorded as unverified")
    if not service_url:
        return _make_unverified_result("is off")
    try:
        response = await _request_with_retries(client, identity, service_url)
    except (RetryRequest, SkipRequest) as error:
        if message := _PROXY_FAULT_MESSAGES.get(error.reason):
            return ExitCheckResult(f"the proxy {message}.", fault="proxy")
        return _make_unverified_result(f"cannot be reached through the proxy ({error.reason})")
    except TimeoutError:
        return _make_unverified_result(f"gave no answer in {_TIMEOUT_SECONDS} s")
    if response.status not in SUCCESS_STATUSES:
        return _make_unverified_result(f"answered {response.status}")
    if not (country := parse_country_code(response.body)):
        return _make_unverified_result("named no country")
    if identity.country and country != identity.country:
        remedy = f"Check the proxy's country option, or set this locale's `country` to {country} or `any` to accept it."
        return ExitCheckResult(f"the proxy exits in {country}, not {identity.country}. {remedy}", fault="wrong_exit")
    return ExitCheckResult(f"the proxy exits in {country}", is_verified=bool(identity.country))


async def _request_with_retries(client: HttpClient, identity: Identity, url: str) -> Response:
    async with asyncio.timeout(_TIMEOUT_SECONDS):
        for _ in range(_MAX_ATTEMPTS - 1):
            try:
                return await client.send_request(Request(url), identity, _BODY_LIMITS)
            except RetryRequest as error:
                if error.reason != "proxy_unreachable":
                    raise
            await asyncio.sleep(_RETRY_DELAY_SECONDS)
        return await client.send_request(Request(url), identity, _BODY_LIMITS)


def _make_unverified_result(cause: str) -> ExitCheckResult:
    return ExitCheckResult(f"the exit check {cause}; the country is recorded as unverified")


def parse_country_code(body: bytes) -> str | None:
    """Read a country code from Cloudflare's `loc=PL` line, a geolocation service's JSON, or a bare code."""
    text = body.decode("utf-8-sig", "replace").strip()
    try:
        return _find_country(json.loads(text))
    except ValueError, RecursionError:
        match = re.search(r"(?m)^(?:loc|country)=(\w+)\s*$", text)
        return _find_country(match[1] if match else text)


def _find_country(value: object) -> str | None:
    if isinstance(value, str):
        # XX and ZZ mean an unknown country, and T1 means Tor.
        code = value.upper().replace("UK", "GB")
        return code if code.isalpha() and code != "ZZ" and code in get_global("territory_languages") else None
    if not isinstance(value, dict):
        return None
    for key in _COUNTRY_KEYS:
        if country := _find_country(value.get(key)):
            return country
    # Some services return the results of several databases. Use the most common one.
    counts = Counter(filter(None, (_find_country(child) for child in value.values() if isinstance(child, dict))))
    return counts.most_common(1)[0][0] if counts else None
