"""Connects the crawl to Scrapy's downloader middlewares, item pipelines, signals and stats.

The frontier and the throttle replace Scrapy's scheduler and downloader slots, so requests do not use its engine.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response

from vernacorpus_core.text.opt_outs import PageRights
from vernacorpus_crawler.downloader.messages import copy_response, get_wire_size, read_response_rights
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest

logger = logging.getLogger(__name__)

SendRequest = Callable[[Request], Awaitable[Response]]

_MAX_REPLACEMENT_REQUESTS = 10
# With one of these, the server may return less than the whole file.
_PARTIAL_RESPONSE_HEADERS = ("Range", "If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since")


@dataclass(slots=True)
class _Exchange:
    """Records what the network returned during one pass through the middlewares, which only get copies."""

    send_request: SendRequest
    original_responses: list[Response] = field(default_factory=list)
    error: Exception | None = None

    async def send_and_record(self, request: Request) -> Response:
        try:
            response = await self.send_request(request)
        except Exception as error:
            self.error = error
            raise
        self.error = None
        self.original_responses.append(response)
        return copy_response(response)


class ScrapyBridge:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._stats = crawler.stats
        self._middleware_manager = crawler.engine.downloader.middleware
        self._has_pipelines = bool(crawler.engine.scraper.itemproc.middlewares)
        self._close_task: asyncio.Task[None] | None = None
        # The dispatcher files receivers under the id of their sender.
        self._sender_ids = (id(crawler), id(dispatcher.Any))

    async def download(self, request: Request, send_request: SendRequest) -> Response:
        """Pass `request` through the middlewares to `send_request`, and return their version of the response."""
        if not self._middleware_manager.middlewares:
            return self._announce_response(await self._send_with_signals(send_request, request))
        exchange = _Exchange(lambda final_request: self._send_with_signals(send_request, final_request))
        response = await self._run_middlewares(request, exchange)
        if exchange.error:
            raise exchange.error
        if not exchange.original_responses:
            raise SkipRequest("middleware_response", "the site was not requested, so its opt-outs are unknown")
        return self._announce_response(_select_response(response, exchange.original_responses))

    async def download_site_file(self, request: Request, send_request: SendRequest) -> Response:
        """Return the site's own response. Middlewares can add headers, but cannot drop, redirect or edit the file."""
        if not self._middleware_manager.middlewares:
            return await self.download(request, send_request)
        unmodified_request = request.copy()

        async def send_if_equivalent(final_request: Request) -> Response:
            is_partial = any(name in final_request.headers for name in _PARTIAL_RESPONSE_HEADERS)
            if final_request.url != unmodified_request.url or final_request.method != "GET" or is_partial:
                final_request = unmodified_request
            return await self._send_with_signals(send_request, final_request)

        exchange = _Exchange(send_if_equivalent)
        try:
            await self._run_middlewares(request, exchange)
        except SkipRequest:
            logger.debug("A middleware cannot drop the site file %s", request.url)
        if exchange.error:
            raise exchange.error
        if not exchange.original_responses:
            await exchange.send_and_record(unmodified_request)
        return self._announce_response(exchange.original_responses[-1])

    async def emit_item(self, build_item: Callable[[], Mapping[str, object]], response: Response) -> None:
        """Pass an item to the pipelines and feed exports. If there are none, only count it, which is much faster."""
        if self._has_pipelines or self._has_receivers(signals.item_scraped):
            # The page is already stored, so its item is completed even if the visit is cancelled.
            await asyncio.shield(self._crawler.engine.scraper.start_itemproc_async(build_item(), response=response))
        else:
            self._stats.inc_value("item_scraped_count")

    def count_skipped_url(self, reason: str) -> None:
        self._stats.inc_value(f"vernacorpus/skipped/{reason}")

    async def _run_middlewares(self, request: Request, exchange: _Exchange) -> Response:
        try:
            for _ in range(_MAX_REPLACEMENT_REQUESTS + 1):
                result = await self._middleware_manager.download_async(exchange.send_and_record, request)
                if isinstance(result, Response):
                    return result
                request = result
        except Exception as error:
            if exchange.error:
                raise exchange.error from None
            raise self._convert_middleware_error(error, request) from None
        raise exchange.error or SkipRequest(
            "middleware_dropped", f"middlewares replaced the request more than {_MAX_REPLACEMENT_REQUESTS} times"
        )

    def _convert_middleware_error(self, error: Exception, request: Request) -> SkipRequest | RetryRequest:
        if isinstance(error, IgnoreRequest):
            return SkipRequest("middleware_dropped", str(error))
        if not isinstance(error, CloseSpider):
            logger.error("A downloader middleware failed on %s, which stays pending", request.url, exc_info=error)
        elif self._close_task is None:
            self._close_task = asyncio.create_task(self._crawler.engine.close_spider_async(reason=error.reason))
        return RetryRequest("middleware_error", "later")

    async def _send_with_signals(self, send_request: SendRequest, request: Request) -> Response:
        self._send_signal(signals.request_reached_downloader, request=request)
        self._stats.inc_value("downloader/request_count")
        self._stats.inc_value(f"downloader/request_method_count/{request.method}")
        try:
            response = await send_request(request)
        except (SkipRequest, RetryRequest) as error:
            self._stats.inc_value("downloader/exception_count")
            self._stats.inc_value(f"downloader/exception_type_count/{error.reason}")
            raise
        finally:
            self._send_signal(signals.request_left_downloader, request=request)
        self._stats.inc_value("downloader/response_count")
        self._stats.inc_value(f"downloader/response_status_count/{response.status}")
        self._stats.inc_value("downloader/response_bytes", get_wire_size(response))
        self._send_response_signal(signals.response_downloaded, response)
        return response

    def _announce_response(self, response: Response) -> Response:
        if not self._send_response_signal(signals.response_received, response):
            self._stats.inc_value("response_received_count")
        return response

    def _send_response_signal(self, signal: object, response: Response) -> bool:
        """Return whether the signal was sent. Receivers get a copy, so that they cannot remove an opt-out header."""
        if not self._has_receivers(signal):
            return False
        self._send_signal(signal, request=response.request, response=response.copy())
        return True

    def _send_signal(self, signal: object, **arguments: object) -> None:
        if self._has_receivers(signal):
            self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)

    def _has_receivers(self, signal: object) -> bool:
        """`CoreStats` does not count: dispatching a signal to it costs far more than incrementing its counter."""
        for sender_id in self._sender_ids:
            if receivers_by_signal := dispatcher.connections.get(sender_id):
                references = receivers_by_signal.get(signal, []) + receivers_by_signal.get(dispatcher.Any, [])
                for receiver in dispatcher.liveReceivers(references) if references else ():
                    if not isinstance(getattr(receiver, "__self__", None), CoreStats):
                        return True
        return False


def _select_response(edited_response: Response, original_responses: list[Response]) -> Response:
    """Return the middlewares' version of the response, unless it lacks an opt-out or an error status of an original."""
    last_response = original_responses[-1]
    if last_response.status >= 300 > edited_response.status:
        return last_response
    if len(original_responses) == 1 and _is_unedited(edited_response, last_response):
        return last_response
    edited_response = edited_response.replace(url=last_response.url, request=last_response.request)
    for original_response in original_responses:
        if original_response.status < 300 and _has_lost_opt_out(edited_response, original_response):
            return original_response
    return edited_response


def _is_unedited(response: Response, original_response: Response) -> bool:
    return (
        response.status == original_response.status
        and response.flags == original_response.flags
        and response.headers == original_response.headers
        and response.body == original_response.body
    )


def _has_lost_opt_out(edited_response: Response, original_response: Response) -> bool:
    if _is_unedited(edited_response, original_response):
        return False
    original_rights = read_response_rights(original_response)
    if original_rights == PageRights():
        return False
    edited_rights = read_response_rights(edited_response)
    return bool(
        (original_rights.text and not edited_rights.text)
        or (original_rights.images and not edited_rights.images)
        or (edited_rights.follow_links and not original_rights.follow_links)
        or set(original_rights.license_hrefs) - set(edited_rights.license_hrefs)
    )
