"""Decides which images of a document stay, and which rendition of each."""

from dataclasses import dataclass, field
from typing import Any

from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_curation.interleaved.copies import ShownImage, find_copies
from vernacorpus_curation.interleaved.lookup import ImageInfo
from vernacorpus_curation.interleaved.outcomes import DOCUMENT_REJECTED, KEPT
from vernacorpus_curation.interleaved.rules import check_dimensions, is_advertisement, is_vector_image

ABSENT = "absent"


@dataclass(slots=True)
class ImageDecision:
    # The fields of a `ContentImage`.
    reference: dict[str, Any]
    # All renditions. If one has been decoded, it comes first.
    urls: list[str]
    caption: str
    outcome: str = KEPT
    info: ImageInfo | None = None
    # The renditions that no input holds, from the largest.
    absent_urls: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class ImageSelector:
    images_by_url: dict[str, ImageInfo]
    # `RecurringImage.overrides_caption`, by site and key.
    recurring_images: dict[tuple[str, str], bool]
    removal_policy: RemovalPolicy

    def decide_images(self, document: dict[str, Any], min_side: int) -> list[ImageDecision]:
        policy = self.removal_policy
        is_opted_out = document["images_opted_out"] or policy.find_removal(document["source_urls"], is_image=True)
        decisions = []
        for reference in document["images"]:
            decision = ImageDecision(
                reference=reference,
                urls=[reference["url"], *reference["fallback_urls"]],
                caption=" ".join(document["blocks"][index] for index in reference["captions"]),
            )
            if any(is_advertisement(url, reference["alt"], document["url"], decision.caption) for url in decision.urls):
                decision.outcome = "advertisement"
            elif self._is_recurring(decision, document["site"], reference["url"]):
                decision.outcome = "recurring"
            elif document["stage"]:
                # Images are fetched only for documents that pass the text filters.
                decision.outcome = DOCUMENT_REJECTED
            elif is_opted_out or any(map(self._is_removed, decision.urls)):
                decision.outcome = "opted_out"
            else:
                self._select_rendition(decision)
                decision.outcome = self._check_file(decision, document, min_side) or decision.outcome
            decisions.append(decision)
        _mark_copies(decisions)
        return decisions

    def _is_recurring(self, decision: ImageDecision, site: str, key: str) -> bool:
        overrides_caption = self.recurring_images.get((site, key))
        return overrides_caption is not None and (overrides_caption or not decision.caption)

    def _is_removed(self, url: str) -> bool:
        image = self.images_by_url.get(url)
        if image and image.drop_reason == "opted_out":
            return True
        return bool(self.removal_policy.find_removal(image.source_urls if image else [url], is_image=True))

    def _select_rendition(self, decision: ImageDecision) -> None:
        """Choose the decoded rendition with the most pixels. A smaller one replaces one that is broken or too large."""
        images = {url: self.images_by_url[url] for url in decision.urls if url in self.images_by_url}
        decision.absent_urls = [url for url in decision.urls if url not in images and not is_vector_image(url)]
        if decoded_urls := [url for url, image in images.items() if image.pixel_count]:
            best_url = max(decoded_urls, key=lambda url: images[url].pixel_count)
            decision.urls.sort(key=best_url.__ne__)
            decision.info = images[best_url]
        elif decision.absent_urls:
            decision.outcome = ABSENT
        else:
            decision.outcome = next((image.drop_reason for image in images.values()), None) or "unsupported"

    def _check_file(self, decision: ImageDecision, document: dict[str, Any], min_side: int) -> str | None:
        """Return the reason for which the chosen rendition's file drops the image, or None."""
        if not (image := decision.info):
            return None
        if self._is_recurring(decision, document["site"], image.digest):
            return "recurring"
        return check_dimensions(decision.urls[0], image, document["url"], min_side) or image.drop_reason


def _mark_copies(decisions: list[ImageDecision]) -> None:
    shown_images = {
        index: ShownImage(info=decision.info, caption=decision.caption, alt_text=decision.reference["alt"])
        for index, decision in enumerate(decisions)
        if decision.info and decision.outcome == KEPT
    }
    for index in find_copies(shown_images):
        decisions[index].outcome = "duplicate"
