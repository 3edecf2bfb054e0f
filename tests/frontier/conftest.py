import pytest
from crawling import LoopbackSite
from postgres import INITDB, run_postgres


@pytest.fixture
def serve_site():
    """Each site gets its own loopback address, and therefore its own lease."""
    sites = []

    def start_site(pages, host=None, port=0):
        try:
            sites.append(LoopbackSite(pages, host or f"127.0.0.{len(sites) + 1}", port))
        except OSError:
            pytest.skip("needs more than one loopback address")
        return sites[-1]

    yield start_site
    for site in sites:
        site.stop()


@pytest.fixture
def workspace_path(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture(scope="session")
def postgres_server():
    if not INITDB:
        pytest.skip("needs PostgreSQL")
    with run_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def frontier_address(request):
    """The value of --frontier, or None for SQLite."""
    return request.getfixturevalue("postgres_server").address if request.param == "postgresql" else None
