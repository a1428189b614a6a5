from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openslide
import pytest
import tifffile
from PIL import ImageCms

from core.errors import UnreadableError
from core.phantoms.slide import write_pyramid
from core.readers.catalogue import scan

RED, BLUE, WHITE = [200, 30, 30], [30, 30, 200], [255, 255, 255]


def written(path, microns_per_px=0.5, **options):
    """Red, with a blue square at (512, 256)."""
    picture = np.full((768, 1024, 3), RED, np.uint8)
    picture[256:512, 512:768] = BLUE
    write_pyramid(path, picture, microns_per_px, compression="zlib", **options)
    return path


def opened(path):
    return scan([path]).series[0].open()


def test_levels_share_level_0_coordinates(tmp_path):
    slide = opened(written(tmp_path / "a.tiff"))
    assert [level.width_px for level in slide.levels] == [1024, 256, 64]
    assert slide.read(1, 508, 256, 2, 1).tolist() == [[RED, BLUE]]


@pytest.mark.parametrize(("stated", "used"), [(0.25, 0.25), (8, 8), (264.6, None), (1e-3, None)])
def test_an_absurd_pixel_size_is_not_believed(tmp_path, stated, used):
    assert opened(written(tmp_path / "a.tiff", stated)).microns_per_px == used


def test_bounds_crop_the_slide_and_record_its_origin(tmp_path, monkeypatch):
    bounds = {"x": "512", "y": "256", "width": "400", "height": "320"}
    properties = {f"openslide.bounds-{name}": value for name, value in bounds.items()}
    monkeypatch.setattr(openslide.OpenSlide, "properties", properties)
    slide = opened(written(tmp_path / "a.tiff"))
    assert (slide.origin_px, slide.levels[1].width_px, slide.levels[0].height_px) == (
        (512, 256),
        100,
        320,
    )
    assert slide.read(0, 255, 0, 2, 1).tolist() == [[BLUE, RED]]


def test_what_was_not_scanned_is_white(tmp_path):
    tiles = iter([np.full((256, 256, 3), RED, np.uint8), None])
    path = tmp_path / "a.tiff"
    tifffile.imwrite(
        path, tiles, shape=(256, 512, 3), dtype="u1", tile=(256, 256), compression="zlib"
    )
    slide = opened(path)
    assert slide.read(0, 255, 0, 2, 1).tolist() == [[RED, WHITE]]
    assert slide.read(0, -1, 0, 2, 1).tolist() == [[WHITE, RED]]


def test_colours_follow_the_profile(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    slide = opened(written(tmp_path / "a.tiff", icc_profile=swapped))
    assert slide.read(0, 0, 0, 1, 1)[0, 0] == pytest.approx(BLUE, abs=2)


def test_one_damaged_tile_spoils_no_other(tmp_path):
    path = written(tmp_path / "a.tiff")
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[1]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"damage" * 9)
    slide = opened(path)

    def colour(x_px):
        try:
            return slide.read(0, x_px, 0, 256, 256)[0, 0].tolist()
        except UnreadableError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(colour, [0, 256, 512, 768] * 8)) == [RED, None, RED, RED] * 8


def test_a_tiff_without_tiles_is_a_picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((20, 30, 3), RED, np.uint8))
    assert opened(tmp_path / "a.tif").frame(0)[0, 0].tolist() == RED


def test_real_slides(data):
    slides = data / "samples" / "slides"
    assert opened(slides / "cmu_small_region.svs").microns_per_px == pytest.approx(0.499)
    assert opened(slides / "CropBreastSlide.tiff").microns_per_px is None
    dicom = opened(data / "dicom-corpus" / "wsi_tiled")
    assert (dicom.levels[0].width_px, dicom.microns_per_px) == (50, pytest.approx(0.499))
