import pytest

from fieldsift.packing.learning import fit


@pytest.fixture(autouse=True, scope="module")
def small_series_are_not_fitted():
    """Fitting takes most of a small pack's time, and cannot affect what these tests check."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "_FEWEST_CELLS", 2000)
        yield
