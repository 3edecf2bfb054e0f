"""Apache's own manual, one URL in five languages, from a real Apache."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from support import find_free_port, read_corpus, read_stored_responses, run_cli, write_plan

MANUAL = Path("/usr/share/doc/apache2-doc/manual")
LANGUAGES = ("en", "ko", "ja", "fr", "tr")
CONFIG = """
ServerName 127.0.0.1
Listen 127.0.0.1:{port}
PidFile {directory}/pid
ErrorLog {directory}/log
TypesConfig /dev/null
DocumentRoot {directory}/site
Options FollowSymLinks MultiViews
AddType text/html .html
LanguagePriority en
ForceLanguagePriority Prefer Fallback
"""

pytestmark = pytest.mark.skipif(
    not (MANUAL / "ko").exists() or not shutil.which("apache2"), reason="needs Debian's apache2 and apache2-doc"
)


@pytest.fixture
def apache():
    # Not tmp_path: Apache's workers are not root, and cannot enter it.
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        for language in LANGUAGES:
            for page in (MANUAL / language).rglob("*.html"):
                if not page.is_symlink():
                    link = Path(directory, "site/manual", f"{page.relative_to(MANUAL / language)}.{language}")
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(page)
        port = find_free_port()
        modules = ("mpm_event", "authz_core", "mime", "negotiation")
        Path(directory, "conf").write_text(
            "".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n" for name in modules)
            + CONFIG.format(port=port, directory=directory)
            + "".join(f"AddLanguage {language} .{language}\n" for language in LANGUAGES)
        )
        server = subprocess.Popen(["apache2", "-f", f"{directory}/conf", "-DFOREGROUND"], start_new_session=True)
        for _ in range(100):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/manual/index.html"
        server.terminate()
        server.wait()


def test_negotiated_manual(apache, tmp_path):
    min_page_counts = {"ko": 90, "ja": 80, "fr": 200, "tr": 70}
    locales = {tag: {"target": {"documents": 1000}, "seeds": [apache]} for tag in min_page_counts}
    plan = write_plan(tmp_path, locales, crawl={"delay": 0})
    workspace = tmp_path / "w"
    scrapy = [sys.executable, "-m", "scrapy", "crawl", "locale", "-a", f"plan={plan}", "-a", "locale=ko"]
    subprocess.run([*scrapy, "-a", f"workspace={workspace}"], cwd=Path(__file__).parents[2], check=True)
    result = run_cli("run", plan, "--workspace", workspace)
    assert result.returncode == 0, result.stderr

    page_counts = Counter(
        provenance["locale"]
        for _, provenance, body in read_stored_responses(workspace)
        if f'lang="{provenance["locale"]}"'.encode() in body[:300]
    )
    assert all(page_counts[tag] >= count for tag, count in min_page_counts.items()), page_counts
    english_fallbacks = {
        (url, provenance["locale"])
        for url, provenance, body in read_stored_responses(workspace)
        if b'<html lang="en"' in body[:300]
    }
    assert english_fallbacks
    assert not english_fallbacks & {(row["url"], row["locale"]) for row in read_corpus(workspace)}
    korean_text = "".join(row["text"] for row in read_corpus(workspace, "ko"))
    assert "아파치" in korean_text
    assert "\ufffd" not in korean_text
    subprocess.run([sys.executable, "-m", "warcio.cli", "check", *workspace.glob("warc/**/*.warc.gz")], check=True)
