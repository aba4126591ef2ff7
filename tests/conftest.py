import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def strict(request, monkeypatch):
    """Any repair of a solver's answer fails the test, unless the test is marked `repairs`."""
    monkeypatch.setenv("EMLRP_STRICT", "" if request.node.get_closest_marker("repairs") else "1")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `cases`, `data` and `tools`."""
    folder = os.environ.get("EMLRP_DATA")
    if not folder:
        pytest.skip("EMLRP_DATA is not set")
    return Path(folder)
