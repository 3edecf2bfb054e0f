import pytest
from simulated_web import serve_simulated_web


@pytest.fixture
def web(tmp_path):
    with serve_simulated_web(tmp_path) as simulated_web:
        yield simulated_web
