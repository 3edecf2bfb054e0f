"""Recognizes advertising, analytics and consent services, which rendering a page's text does not need."""

import re

from vernacorpus_core.text.urls import UrlPrefixSet, get_host, get_politeness_domain, split_origin

_TRACKER_HOSTS = """
    2mdn.net 3lift.com addthis.com addtoany.com adform.net adnxs.com adobedtm.com adocean.pl adsafeprotected.com
    adservice.google.com adsrvr.org amazon-adsystem.com amplitude.com analytics.google.com analytics.tiktok.com
    ads-twitter.com bat.bing.com casalemedia.com chartbeat.com chartbeat.net clarity.ms cloudflareinsights.com
    connect.facebook.net consensu.org consentmanager.net cookiebot.com cookielaw.org cookieyes.com counter.yadro.ru
    criteo.com criteo.net cxense.com demdex.net didomi.io disqus.com doubleclick.net doubleverify.com
    fullstory.com fundingchoicesmessages.google.com gemius.pl google-analytics.com googleadservices.com
    googlesyndication.com googletagmanager.com googletagservices.com heapanalytics.com hm.baidu.com hotjar.com
    hs-analytics.net hs-scripts.com imrworldwide.com ioam.de iubenda.com matomo.cloud mc.yandex.com mc.yandex.ru
    mgid.com mixpanel.com moatads.com mouseflow.com newrelic.com nr-data.net omtrdc.net onesignal.com onetrust.com
    openx.net optimizely.com outbrain.com parsely.com permutive.com pixel.wp.com platform.twitter.com plausible.io
    privacy-center.org privacy-mgmt.com pubmatic.com quantserve.com rubiconproject.com scorecardresearch.com
    segment.com segment.io sentry-cdn.com sentry.io sharethis.com smartadserver.com snap.licdn.com statcounter.com
    stats.wp.com taboola.com teads.tv tiqcdn.com top-fwz1.mail.ru trustarc.com usercentrics.eu wcs.naver.net xiti.com
"""
_TRACKER_URL_PREFIXES = UrlPrefixSet(f"https://{host}/" for host in _TRACKER_HOSTS.split())
_TRACKER_SUBDOMAINS = tuple("analytics. ads. adserver. matomo. piwik. pixel. tracker. tracking. telemetry.".split())
# Sites also serve tracker scripts from their own hosts.
_TRACKER_PATH = re.compile(
    r"(?i)/(?:(?:analytics|ga|gtm|gtag|fbevents|matomo|piwik|adsbygoogle|prebid|beacon)(?:\.min)?\.(?:js|php)"
    r"|gtag/js|[gj]/collect|cdn-cgi/(?:rum|zaraz/.*))(?:\?|$)"
)


def is_tracker(url: str, page_url: str) -> bool:
    if _TRACKER_PATH.search(split_origin(url)[1]):
        return True
    host = get_host(url)
    if host != get_host(page_url) and host.startswith(_TRACKER_SUBDOMAINS):
        return True
    return get_politeness_domain(url) != get_politeness_domain(page_url) and url in _TRACKER_URL_PREFIXES
