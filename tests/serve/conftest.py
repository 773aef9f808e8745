import pytest

from tests.serve.jobs import connect
from tests.servers import running_server


@pytest.fixture(scope="module")
def server():
    with running_server() as server:
        yield server


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client
