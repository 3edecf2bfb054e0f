"""vernacorpus explain"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, TypedDict, cast

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus.commands.crawl import FrontierOption
from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.reasons import get_reason

if TYPE_CHECKING:
    from vernacorpus_core.workspace.removal import RemovalPolicy
    from vernacorpus_curation.interleaved.outcomes import ImageTrace
    from vernacorpus_curation.tracing import DocumentTrace

_MAX_LISTED_PAGES = 20


class CrawlTrace(TypedDict):
    """The frontier's record of one URL in one locale."""

    url: str
    locale: str
    state: str
    reason: str | None
    detail: str | None
    time: str | None
    purpose: str
    seed: str | None
    seed_origin: str | None
    # From the page that linked here back to the seed.
    parents: list[str]
    redirects: list[str]
    is_purged: bool


class Explanation(TypedDict):
    url: str
    crawl: list[CrawlTrace]
    documents: list[DocumentTrace]
    # For an image, each page that shows it. For an interleaved page, each of its images.
    images: list[ImageTrace]
    # The exclusion or withdrawal that keeps the URL's content out of every output.
    removed: str | None


def explain(plan: PathLike, url: str, *, workspace: PathLike | None = None, frontier: str | None = None) -> Explanation:
    """Trace `url`, and the URLs that it redirects to, through the crawl and through curation."""
    from vernacorpus_core.plan.sections.seeds import parse_http_url
    from vernacorpus_core.text.urls import normalise_url
    from vernacorpus_core.workspace.removal import RemovalPolicy
    from vernacorpus_crawler.frontier.history import read_url_history
    from vernacorpus_curation.tracing import add_removed_paragraphs, find_documents, find_images

    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    try:
        absolute_url = parse_http_url(url.strip())
    except ValueError as error:
        raise UserError(str(error)) from None
    urls = [absolute_url] if "://" in url else [absolute_url, absolute_url.replace("https:", "http:", 1)]
    # A URL copied from a browser often has tracking parameters, which the crawl drops from links.
    urls = list(dict.fromkeys([*urls, *map(normalise_url, urls)]))
    crawl_traces: list[CrawlTrace] = []
    for traced_url in urls:  # Redirect targets are appended during the loop.
        for history in read_url_history(loaded_plan, loaded_workspace, traced_url, frontier):
            crawl_traces.append(cast(CrawlTrace, {"url": traced_url, **history._asdict()}))
            if history.reason == "redirect" and history.detail and history.detail not in urls:
                urls.append(history.detail)
    documents = list(find_documents(loaded_workspace, [url, *urls]))
    policy = RemovalPolicy.load(loaded_plan, loaded_workspace)
    images = find_images(loaded_workspace, urls, policy)
    is_image = any(trace["purpose"] == "image" for trace in crawl_traces) or bool(images and not documents)
    removed = _describe_removal(policy, urls, crawl_traces, documents, is_image=is_image)
    if not removed:
        add_removed_paragraphs(loaded_workspace, documents, loaded_plan.pii)
    return Explanation(url=absolute_url, crawl=crawl_traces, documents=documents, images=images, removed=removed)


def _describe_removal(
    policy: RemovalPolicy,
    urls: list[str],
    crawl_traces: list[CrawlTrace],
    documents: list[DocumentTrace],
    *,
    is_image: bool,
) -> str | None:
    source_urls = list(urls)
    for trace in crawl_traces:
        source_urls += trace["redirects"]
        if trace["purpose"] == "frame":
            source_urls += trace["parents"][:1]
    for document in documents:
        source_urls += document.get("source_urls", [])
    if not (removal := policy.find_removal(source_urls, is_image=is_image)):
        return None
    description = f"{removal.reason}: {removal.detail}"
    return description if removal.url == urls[0] else f"{description}; through {removal.url}"


def command(
    plan: PlanArgument,
    url: Annotated[str, typer.Argument(metavar="URL")],
    workspace: WorkspaceOption = None,
    frontier: FrontierOption = None,
) -> None:
    """Show what happened to a URL, and why."""
    for line in _format_explanation(explain(plan, url, workspace=workspace, frontier=frontier)):
        # Crawled text must neither control the terminal nor start a line of its own.
        print(escape_control_characters(line).replace("\n", "\\n"))


def _format_explanation(explanation: Explanation) -> Iterator[str]:
    from vernacorpus_core.text.extraction.images import is_image_file

    yield explanation["url"]
    for trace in explanation["crawl"]:
        yield f"Crawl for {trace['locale']}" + (f", at {trace['url']}" if trace["url"] != explanation["url"] else "")
        if trace["seed"]:
            yield f"  seed: {trace['seed']} (from {trace['seed_origin']})"
        yield from (f"  linked from: {parent}" for parent in reversed(trace["parents"]))
        yield from (f"  redirected from: {redirect}" for redirect in trace["redirects"])
        purpose = None if trace["purpose"] == "page" else trace["purpose"]
        yield f"  {trace['state']}: {_join_details(trace['reason'], trace['detail'], trace['time'], purpose)}"
        if trace["reason"]:
            yield f"    {get_reason(trace['reason']).description}"
        if trace["is_purged"]:
            yield "  `purge` deleted its record. It is fetched again if the exclusion or the opt-out is lifted."
    for document in explanation["documents"]:
        yield from _format_document(document)
    is_curated = explanation["documents"] or explanation["images"]
    yield from _format_images(explanation)
    if explanation["removed"]:
        yield f"Removed from every later corpus and mix: {explanation['removed']}"
    elif not (explanation["crawl"] or is_curated) and is_image_file(explanation["url"]):
        yield (
            "Not found: no curated page of an interleaved locale has this image in its main content. Navigation, logos "
            "and icons are not content. Give a page's URL to list its images."
        )
    elif not (explanation["crawl"] or is_curated):
        yield "Not found: no seed, sitemap or link led here, and no input has it. Add it as a seed to fetch it."
    elif not is_curated and any(trace["state"] == "stored" for trace in explanation["crawl"]):
        yield "It has not been curated yet. Run `vernacorpus curate`."


def _format_document(document: DocumentTrace) -> Iterator[str]:
    yield f"Curation of {document['file_path']}"
    if document["language"] != "und":
        language = f"{document['language']}_{document['language_script']}"
        yield f"  language: {language}, score {document['language_score']:.2f}"
    if signals := json.loads(document.get("variety_signals") or "{}"):
        yield "  region evidence: " + "; ".join(f"{name} {' '.join(regions)}" for name, regions in signals.items())
    if "stage" in document:
        details = _join_details(document["reason"], document["detail"], document["locale"])
        yield f"  rejected at {document['stage']}: {details}"
        yield f"    {get_reason(document['reason']).description}"
        return
    cluster_size = document["minhash_cluster_size"]
    details = _join_details(
        f"genre {document['genre']}",
        document["variety_evidence"] and f"variety evidence: {document['variety_evidence']}",
        f"the best of {cluster_size} copies" if cluster_size > 1 else None,
        document["translation_of"] and f"a translation of {document['translation_of']}",
    )
    yield f"  kept in {document['locale']}: {document['tokens']:,} tokens; {details}"
    for paragraph in document.get("removed_paragraphs", []):
        yield f"  paragraph removed as {paragraph['reason']}: {paragraph['text']}"


def _format_images(explanation: Explanation) -> Iterator[str]:
    page_urls = {document["url"] for document in explanation["documents"]}
    if own_images := [image for image in explanation["images"] if image["page_url"] in page_urls]:
        yield "Images of the page"
        yield from (f"  {image['urls'][0]}: {_format_outcome(image)}" for image in own_images)
    uses = [image for image in explanation["images"] if image["page_url"] not in page_urls]
    if uses and uses[0]["outcome"] == "unused":
        yield f"Image: {_format_outcome(uses[0])}"
    elif uses:
        page_count = len({image["page_url"] for image in uses})
        yield f"Image on {page_count:,} {'page' if page_count == 1 else 'pages'}"
        for image in sorted(uses, key=lambda image: image["outcome"] != "kept")[:_MAX_LISTED_PAGES]:
            yield f"  {image['page_url']}: {_format_outcome(image)}"
            if image["detail"] and image["urls"][0] != explanation["url"]:
                yield f"    the file that was used: {image['urls'][0]}"
            if image["page_stage"]:
                yield f"    the page is rejected at {image['page_stage']}: {image['page_reason']}"
        if len(uses) > _MAX_LISTED_PAGES:
            yield f"  and {len(uses) - _MAX_LISTED_PAGES:,} more, which the Python API lists"


def _format_outcome(image: ImageTrace) -> str:
    from vernacorpus_core.workspace.reasons import get_reason

    outcome = _join_details(image["outcome"], image["detail"])
    return outcome if image["outcome"] == "kept" else f"{outcome}. {get_reason(image['outcome']).description}"


def _join_details(*details: str | None) -> str:
    return "; ".join(filter(None, details))
