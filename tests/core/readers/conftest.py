import itertools

import pytest

from core.phantoms.dicom import save
from core.readers.catalogue import scan


@pytest.fixture
def catalogue_of(tmp_path):
    """Saves data sets in one folder, and catalogues it."""
    numbers = itertools.count()

    def catalogue(*data_sets):
        for data_set in data_sets:
            save(data_set, tmp_path / f"{next(numbers)}.dcm")
        return scan([tmp_path])

    return catalogue


@pytest.fixture
def volume_of(catalogue_of):
    """Opens the one series that data sets make."""

    def volume(*data_sets):
        catalogue = catalogue_of(*data_sets)
        assert catalogue.failures == ()
        (series,) = catalogue.series
        return series.open()

    return volume
