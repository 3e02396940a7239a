import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep keys and virtual boards' flash out of the user's own folders."""
    monkeypatch.setenv("QUIETNODE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of this project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("QUIETNODE_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set QUIETNODE_DATA")
    return folder
