import numpy as np
import pytest

from core.analyses.nodule import search


@pytest.mark.parametrize("box", [np.s_[:], np.s_[15, 0, 7], np.s_[3:9, 11:, :2]])
def test_a_trimmed_tile_scores_its_searched_cells_as_the_whole_does(runtime, box):
    levels = np.random.default_rng(0).integers(0, 256, (search.TILE_PX,) * 3, np.uint8)
    away_mm = np.full((search.CELLS,) * 3, np.inf)
    away_mm[box] = 0
    engine = runtime.engine(search.SEARCH_ID)
    trimmed = search._scored(engine, search.Tile(levels, 1, np.zeros(3), away_mm))
    whole = engine(levels[None])["cells"][0]
    np.testing.assert_allclose(trimmed[:, away_mm == 0], whole[:, away_mm == 0], atol=0.1)
