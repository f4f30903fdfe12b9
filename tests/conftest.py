import pytest
from hypothesis import HealthCheck, settings

from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checker():
    with Worker(Validation.SYNC) as worker:
        assert worker.machine().layer_problem is None
        yield worker


@pytest.fixture(scope="session")
def runner():
    with Worker(Validation.OFF) as worker:
        yield worker
