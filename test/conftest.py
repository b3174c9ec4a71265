import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which are not ours to ship."""
    folder = os.environ.get("SDRN_DATA")
    if not folder:
        pytest.skip("SDRN_DATA does not name the folder of public data sets")
    return Path(folder).resolve()
