"""Renders the dataset card and the training-content summary. A template states a fact only if the rows support it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Mapping
from importlib.resources import files

import jinja2
import pyarrow as pa
import yaml

from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.opt_outs import PRODUCT_TOKEN
from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.mix.facts import ExportFacts, Source, SourceFacts, count_contaminated
from vernacorpus_curation.mix.hub_configs import get_language_splits, render_front_matter
from vernacorpus_curation.mix.manifest import MixManifest
from vernacorpus_curation.mix.storage import CARD_FILE, DOMAINS_FILE, TRAINING_CONTENT_FILE
from vernacorpus_curation.summary import Summary
from vernacorpus_curation.templating import create_environment

# The Commission's template asks for this share of the domains, ranked by the size of their content.
_TOP_DOMAIN_SHARE = 0.1


def render_documentation(
    plan: Plan, workspace: Workspace, summary: Summary, manifest: MixManifest, facts: ExportFacts, schema: pa.Schema
) -> dict[str, bytes]:
    """Return the content of each file that describes the export to people, by name."""
    domains = {source: _rank_domains(source_facts) for source, source_facts in sorted(facts.sources.items())}
    top_domains = {source: ranked[: math.ceil(_TOP_DOMAIN_SHARE * len(ranked))] for source, ranked in domains.items()}
    context = {
        "plan": plan,
        "manifest": manifest,
        "summary": summary,
        "facts": facts,
        "crawl": facts.sources.get(Source.CRAWL),
        "inputs": facts.sources.get(Source.INPUT),
        "config_names": list(get_language_splits(manifest)),
        "crawler_name": PRODUCT_TOKEN,
        "domains": domains,
        "top_domains": top_domains,
        "validation_count": sum(counts["validation_documents"] for counts in manifest["languages"].values()),
        "contaminated": count_contaminated(workspace, summary, plan.decontaminate),
        "columns": schema.names,
        "column_meanings": yaml.safe_load(files(__package__).joinpath("templates/columns.yaml").read_bytes()),
    }
    environment = create_environment("vernacorpus_curation.mix").overlay(autoescape=False, keep_trailing_newline=True)
    environment.filters |= {"escape_markdown": _escape_markdown, "format_share": _format_share, "rank": _rank_counts}
    card = render_front_matter(plan, manifest, schema, facts.image_names)
    card += environment.get_template("card.md.j2").render(context)
    return {
        CARD_FILE: card.encode(),
        TRAINING_CONTENT_FILE: environment.get_template("training_content.md.j2").render(context).encode(),
        DOMAINS_FILE: _render_domains(top_domains).encode(),
    }


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$!])", r"\\\1", escape_control_characters(" ".join(text.split())))


@jinja2.pass_context
def _format_share(context: jinja2.runtime.Context, count: int) -> str:
    """Format a number of documents with its share of the export. Only the whole export is rounded to 100%."""
    total = context["facts"].documents
    share = count / total if count in (0, total) else min(max(count / total, 0.001), 0.999)
    return f"{count:,} ({share:.1%})"


def _rank_counts(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def _rank_domains(facts: SourceFacts) -> list[tuple[str, int]]:
    """Return each registrable domain with its token count. A site can be one blog of a platform's domain."""
    token_counts: Counter[str] = Counter()
    for site, token_count in facts.tokens_by_site.items():
        token_counts[get_politeness_domain(f"http://{site}/") or site] += token_count
    return _rank_counts(token_counts)


def _render_domains(top_domains: dict[Source, list[tuple[str, int]]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["source", "domain", "tokens"])
    for source, domains in top_domains.items():
        # An input's URL can have any host, and a spreadsheet would evaluate one that starts with an operator.
        writer.writerows([source, re.sub(r"^(?=\W)", "'", domain), token_count] for domain, token_count in domains)
    return output.getvalue()
