from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from PIL import ImageCms

from core.errors import UnreadableError
from core.phantoms.slide import write_pyramid
from core.readers.catalogue import scan

RED, BLUE, WHITE = [200, 30, 30], [30, 30, 200], [255, 255, 255]


def written(path, microns_per_px=0.5, compression="zlib", **options):
    """Red, with a blue square at (512, 256)."""
    picture = np.full((768, 1024, 3), RED, np.uint8)
    picture[256:512, 512:768] = BLUE
    write_pyramid(path, picture, microns_per_px, compression=compression, **options)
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


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
def test_colours_follow_the_profile(tmp_path, compression):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    slide = opened(written(tmp_path / "a.tiff", compression=compression, icc_profile=swapped))
    assert slide.read_shrunk(0, 0, 0, 2, 2, 2)[0, 0] == pytest.approx(BLUE, abs=3)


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


def textured(path):
    picture = np.random.default_rng(0).integers(0, 256, (700, 1000, 3), np.uint8)
    write_pyramid(path, picture, 0.5)
    return path


def assert_reads_as_openslide_does(path, monkeypatch, places):
    with openslide.OpenSlide(path) as peer:
        regions = [np.array(peer.read_region(p[1:3], p[0], p[3:])) for p in places]
    monkeypatch.delattr(openslide.OpenSlide, "read_region")
    slide = opened(path)
    for place, region in zip(places, regions, strict=True):
        expected = np.where(region[..., 3:] == 0, 255, region[..., :3])
        assert np.array_equal(slide.read(*place), expected)


def test_jpeg_tiles_are_decoded_directly_to_the_same_pixels(tmp_path, monkeypatch):
    places = [(0, 200, 250, 400, 30), (0, -9, -5, 40, 40), (0, 900, 650, 300, 90), (1, 8, 4, 99, 9)]
    places += [(0, 1001, 0, 9, 9)]
    assert_reads_as_openslide_does(textured(tmp_path / "a.tiff"), monkeypatch, places)


@pytest.mark.parametrize(("x_px", "shrink"), [(256, 2), (512, 8), (3, 2), (256, 16)])
def test_a_shrunk_read_is_the_average_of_a_whole_one(tmp_path, x_px, shrink):
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    write_pyramid(tmp_path / "a.tiff", cv2.resize(coarse, (1001, 701)), 0.5)
    slide, place = opened(tmp_path / "a.tiff"), (0, x_px, 128, 480, 256)
    expected = cv2.resize(slide.read(*place), None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA)
    assert np.abs(slide.read_shrunk(*place, shrink).astype(int) - expected).mean() < 1.5
    assert slide.read_shrunk(0, 512, 512, 489, 189, shrink).shape[0] == -(-189 // shrink)


def test_aperio_tiles_are_not_taken_for_ycbcr(data, monkeypatch):
    path = data / "samples" / "slides" / "cmu_small_region.svs"
    assert_reads_as_openslide_does(path, monkeypatch, [(0, 700, 900, 1600, 500)])


def test_damage_inside_a_jpeg_tile_is_not_painted_over(tmp_path):
    path = textured(tmp_path / "a.tiff")
    with tifffile.TiffFile(path) as tiff:
        middle = tiff.pages[0].dataoffsets[1] + tiff.pages[0].databytecounts[1] // 2
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(b"\xff\xd9")
    slide = opened(path)
    with pytest.raises(UnreadableError, match="a tile is damaged"):
        slide.read(0, 300, 0, 9, 9)
    assert slide.read(0, 0, 0, 256, 256).std() > 10


def test_the_label_and_macro_pictures_are_read_by_name(data):
    slide = opened(data / "samples" / "slides" / "cmu_small_region.svs")
    assert slide.attachments == ("label", "macro")
    assert slide.attachment("label").shape == (463, 387, 3)
