"""A driver such as MoltenVK: the loader lists it only on request, and events are a feature of it."""

import json
import pathlib

import pytest

from barrierlab.machine.discovery import installed_lavapipe
from barrierlab.runtime.worker.client import Worker
from tests.export import tools
from tests.support import lab, preset


@pytest.fixture(autouse=True)
def only_a_portability_driver(tmp_path, monkeypatch):
    source, library = pathlib.Path(__file__).with_name("portability_driver.c"), tmp_path / "driver.so"
    tools.tool(
        "cc", "-shared", "-fPIC", f'-DLAVAPIPE="{installed_lavapipe()}"', source, "-o", library, "-ldl"
    )
    driver = {"library_path": str(library), "api_version": "1.4.0", "is_portability_driver": True}
    (tmp_path / "driver.json").write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "driver.json"))


def test_the_lab_runs_events_on_it():
    with Worker() as worker:
        assert worker.validate(preset("event_split"), 2).messages == ()
        assert worker.leaks() == ()


def test_an_exported_program_runs_events_on_it(tmp_path):
    ran = tools.run(tools.build(lab("export", "event_split", "--to", "program").stdout, tmp_path))
    assert (ran.returncode, tools.printed_messages(ran.stdout)) == (0, {}), ran.stdout + ran.stderr
    assert "with syncval" in ran.stdout
