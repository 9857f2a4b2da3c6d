import warnings

import pytest


@pytest.fixture(autouse=True)
def numpy_stays_silent():
    """An overflow or a division by zero fails the test."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield
