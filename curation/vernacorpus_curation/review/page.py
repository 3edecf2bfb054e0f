"""Renders the review page, which is one HTML file that needs no network."""

import base64
import hashlib
from importlib.resources import files

from vernacorpus_curation.review.sampling import ReviewSample, SampleGroup
from vernacorpus_curation.templating import create_environment


def render_review_page(plan_name: str, locale: str, samples: list[ReviewSample]) -> str:
    style = files(__package__).joinpath("templates/page.css").read_text("utf-8")
    script = files(__package__).joinpath("templates/page.js").read_text("utf-8")
    policy = f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}; img-src data:"
    template = create_environment(__package__).get_template("page.html")
    return template.render(
        plan_name=plan_name,
        locale=locale,
        samples=samples,
        groups=SampleGroup,
        style=style,
        script=script,
        content_security_policy=policy,
    )


def _hash_source(source: str) -> str:
    """Return the Content-Security-Policy expression that allows the inline element whose content is `source`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
