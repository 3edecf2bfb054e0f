"""Reduces a URL to its pattern, such as blog.example/tag/*/, which the pages of one template share."""

import re
from functools import lru_cache

from vernacorpus_core.text.urls import split_origin

WILDCARD = "*"
NUMBER = "{n}"

_MAX_SEGMENTS = 8
_MAX_PARAMETERS = 12
_MAX_LITERAL_DIRECTORIES = 3
_MAX_NAME_LENGTH = 32
# A directory name of one or two words. A longer one, or one with a number, is a slug or an id.
_DIRECTORY_NAME = re.compile(r"(?:[A-Za-z.~@#!]|%[\dA-Fa-f]{2}){1,60}(?:[-_][A-Za-z]{1,20})?")
_KEYWORD = re.compile(r"[a-z_]{1,20}")
_PAGE_SEGMENT = re.compile(r"(page|p)([-_]?)\d{1,6}")
_FILE_EXTENSION = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp|cgi|pdf)$")
# A wiki's namespace, as in Special:Search.
_NAMESPACE = re.compile(r"([^:/]{1,120}?)(?::|%3[Aa])")
# The values of these parameters name a page. Those of others, such as `action`, may select a template.
_PAGE_NAME_PARAMETERS = frozenset("id idx name ns q query returnto s search slug tag title".split())


def get_url_pattern(url: str) -> str:
    """Return the host, path, query and route of `url`, with numbers as {n}, and slugs and ids as *."""
    document_url, _, route = url.partition("#")
    origin, path_and_query = split_origin(document_url)
    pattern = origin.partition("//")[2] + _generalize_path_and_query(path_and_query)
    return f"{pattern}#{_generalize_path_and_query(route)}" if route else pattern


def _generalize_path_and_query(path_and_query: str) -> str:
    path, _, query = path_and_query.partition("?")
    directory, slash, name = path.removesuffix("/").rpartition("/")
    directory_pattern = _generalize_directory(directory)
    # Before a query, the name is that of a script. After an id, it is that of a view, as in /topic/7/print.
    is_script = query and _FILE_EXTENSION.search(name) and _DIRECTORY_NAME.fullmatch(name)
    is_view = directory_pattern.endswith((WILDCARD, NUMBER)) and _KEYWORD.fullmatch(name)
    name_pattern = name if is_script or is_view else _generalize_name(name)
    if directory_pattern.endswith(f":{WILDCARD}"):
        # In /Special:Links/Talk:Rain, the second namespace is part of an argument.
        name_pattern = name_pattern.rpartition(":")[2]
    pattern = directory_pattern + slash + name_pattern + "/" * path.endswith("/")
    return f"{pattern}?{_generalize_query(query)}" if query else pattern


@lru_cache(maxsize=4096)
def _generalize_directory(directory: str) -> str:
    segment_patterns = []
    for index, segment in enumerate(directory.split("/", _MAX_SEGMENTS)):
        is_literal = index <= _MAX_LITERAL_DIRECTORIES or segment == "page"
        segment_patterns.append(
            segment if is_literal and _DIRECTORY_NAME.fullmatch(segment) else _generalize_name(segment)
        )
    return "/".join(segment_patterns)


def _generalize_name(name: str) -> str:
    if not name:
        return ""
    if name.isdigit():
        return NUMBER
    if page_match := _PAGE_SEGMENT.fullmatch(name):
        return page_match[1] + page_match[2] + NUMBER
    if (":" in name or "%3" in name) and (namespace_match := _NAMESPACE.match(name)):
        return f"{namespace_match[1]}:{WILDCARD}"
    extension_match = _FILE_EXTENSION.search(name[-6:])
    return WILDCARD + extension_match[0] if extension_match else WILDCARD


def _generalize_query(query: str) -> str:
    parameters = query.split("&", _MAX_PARAMETERS)
    parameter_patterns = set()
    for parameter in parameters:
        name, separator, value = parameter.partition("=")
        if not separator or len(name) > _MAX_NAME_LENGTH:
            parameter_patterns.add(WILDCARD)
        elif len(parameters) == 1:
            parameter_patterns.add(f"{name}={_generalize_name(value)}")
        elif name not in _PAGE_NAME_PARAMETERS and _KEYWORD.fullmatch(value):
            parameter_patterns.add(parameter)
        else:
            parameter_patterns.add(f"{name}={NUMBER if value.isdigit() else WILDCARD}")
    return "&".join(sorted(parameter_patterns))
