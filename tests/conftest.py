import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `cases`, `data` and `tools`."""
    folder = os.environ.get("EMLRP_DATA")
    if not folder:
        pytest.skip("EMLRP_DATA is not set")
    return Path(folder)
