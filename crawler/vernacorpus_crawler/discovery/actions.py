"""Recognizes URLs that perform an action or open its form, such as logging out, voting or filling a basket.

Software names its actions in English in every locale. Only whole segments and parameters match, so that the article
/news/vote-count-begins is still fetched.
"""

import re

from vernacorpus_core.text.urls import split_origin

# These are actions wherever they occur.
_ACTIONS = (
    r"(?:log|sign)[-_]?(?:out|off)|(?:up|down|un)[-_]?vote|vote[-_]?(?:up|down)"
    r"|(?:add|remove)[-_]?(?:to|2|from)[-_]?(?:cart|basket|bag|wish[-_]?list|compare|favou?rites?)"
    r"|(?:cart|basket)[-_]?(?:add|remove)|mark[-_]?(?:all[-_]?)?(?:as[-_]?)?read|delete_cookies"
)
# These are also ordinary words, so they count only in the positions of a verb.
_VERBS = (
    r"vote|rate|like|unlike|dislike|react|thanks?|subscribe|unsubscribe|watch|unwatch|follow|unfollow|bookmark"
    r"|delete|remove|edit|reply|quote"
)
_FORMS = r"add|buy(?:_now)?|add_product|log[-_]?in|sign[-_]?(?:in|up)|register|purge|rollback"
# A wiki's views of a page. Other software uses these words for content, which it names by a numeric id.
_WIKI_VIEWS = r"history|info|revisions|diff"
_ACTION_PARAMETERS = r"action|act|do|op|cmd|task|mode|sa|a"
_TOKEN_PARAMETERS = r"_wpnonce|_?csrf(?:_?token)?|form_key|sesskey|sesc"
_SEGMENT_END = r"(?:\.(?:php|aspx?|jsp|cgi|do))?(?:[/?;&#]|$)"
_ACTION_URL = re.compile(
    # /logout, /Special:UserLogout, ?route=account/logout, ?add-to-cart=7
    rf"[/?&;=:.](?:user|my)?(?:{_ACTIONS})(?:=|{_SEGMENT_END})"
    # /cart/add, /basket/remove/7, ?cart&add=1
    rf"|[/=](?:cart|basket|wish_?lists?|compare)(?:\.php)?[/?&.](?:add|remove|delete|update|change|clear)(?![a-z-])"
    # /lamp_7/reviews/add/, /comment/7/publish
    r"|/(?:review|comment|post|topic|thread)s?(?:/\d{1,12})?/(?:add|create|publish)(?:/\d{1,12})?/?(?:[?#]|$)"
    # /posts/7/like, /polls/a-question.7/vote
    rf"|[/.-](?!(?:19|20)\d\d/)\d{{1,12}}/(?:{_VERBS})/?(?:[?#]|$)"
    # /vote.php?id=7, /vote/7, /poll/vote/7/up
    r"|/(?:vote|like|rate)(?:\.php|/?\?(?!page=|lang=|utm_)|/(?!(?:19|20)\d\d\b)\d{1,12}(?:/(?:up|down|\d))?/?(?:\?|$))"
    # ?action=edit, ?task=poll.vote
    rf"|[?&;](?:{_ACTION_PARAMETERS})=(?:[a-z]{{1,20}}\.)?(?:{_VERBS}|{_FORMS})(?:[&;#]|$)"
    rf"|^(?!.*[?&;]id=\d+(?:[&;#]|$)).*[?&;](?:{_ACTION_PARAMETERS})=(?:{_WIKI_VIEWS})(?:[&;#]|$)"
    rf"|[?&;](?:vote|like|unlike|remove_item|replytocom|returnto|{_TOKEN_PARAMETERS})="
    # Shopify's /cart/4455:1, PrestaShop's basket under any name, and phpBB's switches
    r"|/cart/\d+:\d|[?&](?:add|delete)=1&(?:amp;)?id_product=|[?&](?:(?:un)?watch=(?:topic|forum)|mark=(?:topics|forums)"
    r"|bookmark=1)(?:[&#]|$)"
)
_LOGIN_URL = re.compile(r"log[-_]?in|sign[-_]?in|[?&;]returnto=", re.IGNORECASE)
# Directories under which /logout or /upvote is a page about that word.
_REFERENCE_DIRECTORY = re.compile(r"/(?:wiki|docs?|tags?|help|manual|reference|dictionary)/")


def is_action_url(url: str) -> bool:
    path_and_query = split_origin(url)[1].lower()
    if not _ACTION_URL.search(path_and_query):
        return False
    return "?" in path_and_query or ":" in path_and_query or not _REFERENCE_DIRECTORY.search(path_and_query)


def is_login_url(url: str) -> bool:
    return _LOGIN_URL.search(split_origin(url)[1]) is not None
