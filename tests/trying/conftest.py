import pathlib

import pytest

from tests.trying.programs import Racy


@pytest.fixture(scope="session")
def racy(tmp_path_factory):
    return Racy(pathlib.Path(tmp_path_factory.mktemp("racy")))
