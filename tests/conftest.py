import gc

import pytest
from hypothesis import HealthCheck, settings

from barrierlab.collector import collect_rarely
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
collect_rarely()  # as the lab's own processes do, or most of a random sweep goes to collections


def pytest_collection_finish():
    """The modules and the tests live to the end, so no collection needs to search them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def _collector_thresholds():
    """A window sets its own, which would stay."""
    collect_rarely()


@pytest.fixture(scope="session")
def checker():
    with Worker(Validation.SYNC) as worker:
        assert worker.machine().layer_problem is None
        yield worker


@pytest.fixture(scope="session")
def runner():
    with Worker(Validation.OFF) as worker:
        yield worker
