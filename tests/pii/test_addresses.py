import pytest

from vernacorpus import extract, mask_pii


@pytest.mark.parametrize(
    "text",
    [
        "git clone git@host.example:me/repo.git",
        "git clone ssh://git@host.example/me/repo.git",
        "scp a.txt admin@host.example:/srv/a.txt",
        "ssh -p 2222 root@host.example",
    ],
)
def test_login_to_a_host_is_not_an_email_address(text):
    assert mask_pii(text, "en") == text


@pytest.mark.parametrize(
    "template", ["Write to {}: we reply.", "{}:secret/1", "git config user.email {}", "For ssh access ask {}"]
)
def test_email_address_in_a_similar_context_is_masked(template):
    assert mask_pii(template.format("anna@mail.example"), "en") == template.format("<EMAIL>")


def test_cloudflare_placeholder_is_masked():
    link = b"<a href=/cdn-cgi/l/email-protection class=__cf_email__ data-cfemail=00>[email&#160;protected]</a>"
    text = extract(b"<p>Please write to " + link + b" before the end of May.", url="https://a.example/").text
    assert mask_pii(text, "en") == "Please write to <EMAIL> before the end of May."
    assert mask_pii("Write to [email\xa0protected].", "en") == "Write to <EMAIL>."
