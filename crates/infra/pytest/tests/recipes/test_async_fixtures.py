"""The worker sets up the async fixtures that AnyIO's plugin runs, and says which tests need its backend."""

import pytest

SUBJECT = "class Store:\n    size = 0\n\ndef size(store: Store):\n    return store.size\n"
CONFTEST = """
    import pytest
    from subject import Store

    pytest_plugins = ["anyio.pytest_plugin"]

    @pytest.fixture(scope="module", autouse={autouse})
    async def capacity():
        yield 3

    @pytest.fixture
    async def store(capacity):
        made = Store()
        made.size = capacity
        return made
"""


@pytest.mark.parametrize("autouse", [False, True])
def test_a_test_that_rests_on_an_async_fixture_asks_for_the_backend(start_worker, autouse):
    worker = start_worker(SUBJECT, {"conftest.py": CONFTEST.format(autouse=autouse)})
    worker.check("size(store)", "result == 3", "redirects anyio_backend")
    assert ("redirects anyio_backend" in worker.facts("size(Store())")) is autouse
