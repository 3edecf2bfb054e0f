"""Really Simple Licensing (RSL): whether a license allows AI training on a URL without payment or registration."""

from typing import NamedTuple

from lxml import etree

from vernacorpus_core.text.path_rules import PathRules
from vernacorpus_core.text.urls import get_host, split_origin

_TRAINING_USAGES = {"all", "ai-all", "ai-train", "train-ai"}
_FREE_PAYMENT_TYPES = {"free", "attribution"}


class _ContentRule(NamedTuple):
    """The terms of one <content> element. An empty `host` matches every host."""

    host: str
    pattern_length: int
    path_rules: PathRules
    disallows_training: bool


class RslDocument:
    def __init__(self, body: bytes) -> None:
        rules = map(_parse_content_element, _find_content_elements(body))
        self._rules = sorted(rules, key=lambda rule: (rule.pattern_length, rule.disallows_training), reverse=True)
        self.is_valid = bool(self._rules)
        self.disallows_any_url = any(rule.disallows_training for rule in self._rules)

    def is_disallowed(self, url: str) -> bool:
        """Apply the longest matching pattern. Between patterns of equal length, the stricter one applies."""
        matching_hosts = ("", get_host(url).removeprefix("www."))
        for rule in self._rules:
            if rule.host in matching_hosts and rule.path_rules.is_disallowed(url):
                return rule.disallows_training
        return False


def _find_content_elements(body: bytes) -> list[etree._Element]:
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(body.strip(), parser)
    except etree.XMLSyntaxError:
        return []
    if root is None:
        return []
    return [content for rsl_element in root.iter("{*}rsl") for content in rsl_element.findall("{*}content")]


def _parse_content_element(content: etree._Element) -> _ContentRule:
    url_pattern = (content.get("url") or "").strip() or "/"
    is_absolute = "://" in url_pattern
    path_pattern = split_origin(url_pattern)[1] if is_absolute else url_pattern
    licenses = content.findall("{*}license")
    is_prohibited = any(_get_usages(element, "prohibits") & _TRAINING_USAGES for element in licenses)
    # A license server requires registration, even for a free license.
    requires_registration = bool(content.get("server"))
    return _ContentRule(
        host=get_host(url_pattern).removeprefix("www.") if is_absolute else "",
        pattern_length=len(path_pattern),
        path_rules=PathRules.from_pattern(path_pattern),
        disallows_training=is_prohibited or requires_registration or not any(map(_allows_free_training, licenses)),
    )


def _allows_free_training(license_element: etree._Element) -> bool:
    permitted_usages = _get_usages(license_element, "permits")
    # The corpus's users and their countries are unknown, so a restriction on either cannot be met.
    is_restricted = any(
        element.get("type") in ("user", "geo") for element in license_element.iterchildren("{*}permits", "{*}prohibits")
    )
    is_free = all(
        payment.get("type", "" if len(payment) else "free") in _FREE_PAYMENT_TYPES
        for payment in license_element.findall("{*}payment")
    )
    return is_free and not is_restricted and (not permitted_usages or bool(permitted_usages & _TRAINING_USAGES))


def _get_usages(license_element: etree._Element, tag: str) -> set[str]:
    return {
        usage
        for element in license_element.findall(f"{{*}}{tag}")
        if element.get("type", "usage") == "usage"
        for usage in (element.text or "").lower().replace(",", " ").split()
    }
