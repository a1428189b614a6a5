"""What a working installation makes of the phantoms. Each check says what it saw, or raises."""

import struct
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

from core.analyses.analysis import Request
from core.analyses.findings import Finding, Result, Status
from core.analyses.registry import ANALYSES
from core.analyses.wording import percent
from core.errors import CapsightError
from core.images.geometry import PointMm
from core.images.slide import Slide
from core.images.volume import Volume
from core.phantoms import heart
from core.phantoms.demo import Demo, write_demo
from core.phantoms.slide import NEST_CENTRE_PX, write_pyramid
from core.progress import Progress
from core.readers.catalogue import scan
from core.readers.dicom.codecs import Layout, decode
from core.readers.series import OpenSeries
from core.runtime.runtime import Runtime

Check = Callable[[], str]
CODECS: dict[str, tuple[str, str, dict[str, object]]] = {
    "JPEG": ("4.50", "jpeg_encode", {"level": 100}),
    "lossless JPEG": ("4.70", "jpeg_encode", {"lossless": True}),
    "JPEG-LS": ("4.80", "jpegls_encode", {}),
    "JPEG 2000": ("4.90", "jpeg2k_encode", {"codecformat": "j2k"}),
    "JPEG XL": ("4.110", "jpegxl_encode", {"lossless": True}),
}
STORED_PROBABILITIES = {
    "nodule": (0.98, 0.08),
    "petct": (0.97,),
    "cardiac": (0.09,),
    "cardiac-t1": (0.34,),
    "bleeding": (1.0,),
    "invasive": (0.6,),
    "breast": (0.86,),
}
"""What the bundled weights give the phantoms' first findings. New weights need new values."""
STORED_NODULE_MM3 = 10270
PROBABILITY_TOLERANCE = 0.04
"""Half precision moves a probability by up to 0.02."""
RAMP = np.add.outer(np.arange(32), np.arange(48) * 3).astype(np.uint8)


def checks(folder: Path, runtime: Runtime) -> Iterator[tuple[str, Check]]:
    """Named checks, which may write into `folder`."""
    demo = cache(partial(write_demo, folder))
    yield "DICOM decoders", _decoders
    yield "NIfTI", partial(_nifti, folder)
    yield "DICOM SR and SEG", partial(_interchange, folder / "interchange")
    yield "Archive libraries", _archive_libraries
    yield "Slide", lambda: _slide(demo())
    yield "OpenSlide", partial(_openslide, folder)
    yield "Device", lambda: runtime.device.description
    yield "Weights", partial(_weights, runtime)
    yield "CT and nodule", lambda: _nodule(demo(), runtime)
    yield "Nodule search", lambda: _search(demo(), runtime)
    yield "PET/CT", lambda: _petct(demo(), runtime)
    yield "T1 and heart", lambda: _heart(demo(), runtime)
    yield "PDF report", lambda: _report(demo(), folder, runtime)
    yield "Slide models", lambda: _slide_models(demo(), runtime)
    yield "Video and bleeding", lambda: _bleeding(demo(), runtime)


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise CapsightError(otherwise)


def _as_stored(model_id: str, findings: Sequence[Finding]) -> str:
    stored = STORED_PROBABILITIES[model_id]
    given = [round(finding.probability or 0.0, 3) for finding in findings[: len(stored)]]
    close = len(given) == len(stored) and np.allclose(given, stored, atol=PROBABILITY_TOLERANCE)
    _require(close, f"{model_id} gave {given} in place of {list(stored)}")
    return f"{model_id} {percent(given[0])}"


@contextmanager
def _opened(path: Path) -> Iterator[OpenSeries]:
    catalogue = scan([path])
    if catalogue.failures:
        raise catalogue.failures[0]
    with closing(catalogue.series[0].open()) as image:
        yield OpenSeries(catalogue.series[0].info, image)


def _run(model_id: str, path: Path, runtime: Runtime, *places_mm: PointMm) -> Result:
    analysis = ANALYSES[model_id]
    with _opened(path) as series:
        result = analysis.run(analysis.request(series, places_mm), runtime)
    _require(result.status is Status.OK, result.reason)
    return result


def _decoders() -> str:
    import imagecodecs

    layout = Layout(len(RAMP), len(RAMP.T), 1, RAMP.dtype, 8, 8, "MONOCHROME2", False)
    samples = {
        name: (syntax, bytes(getattr(imagecodecs, encoder)(RAMP, **options)))
        for name, (syntax, encoder, options) in CODECS.items()
    }
    one_segment = struct.pack("<2I56x", 1, 64)
    samples["RLE"] = "5", one_segment + bytes(imagecodecs.packbits_encode(RAMP))
    samples["deflate"] = "8.1", zlib.compress(RAMP.tobytes(), wbits=-zlib.MAX_WBITS)
    for name, (syntax, encoded) in samples.items():
        decoded = decode(f"1.2.840.10008.1.2.{syntax}", encoded, layout).values
        _require(np.abs(decoded - RAMP.astype(int)).max() <= 2, f"{name} gave other pixels")
    older = imagecodecs.jpegsof3_decode(samples["lossless JPEG"][1])
    _require(np.array_equal(older, RAMP), "the decoder for older lossless JPEG gave other pixels")
    return ", ".join(samples)


def _nifti(folder: Path) -> str:
    import SimpleITK

    path = folder / "ramp.nii.gz"
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(RAMP[None]), path)
    with _opened(path) as series:
        assert isinstance(series.image, Volume)
        _require(np.array_equal(series.image.voxels, [[RAMP]]), "other voxels")
    return "read back exactly"


def _interchange(folder: Path) -> str:
    from core.phantoms.interchange import round_trip

    return round_trip(folder)


def _archive_libraries() -> str:
    """Nothing is connected to, and the keyring is not opened."""
    import importlib.metadata
    import ssl

    import truststore

    truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    backends = importlib.metadata.entry_points(group="keyring.backends")
    system, binding = {
        "win32": ("Windows", "win32ctypes.pywin32.win32cred"),
        "darwin": ("macOS", "keyring.backends.macOS.api"),
    }.get(sys.platform, ("SecretService", "secretstorage"))
    _require(system in backends.names, f"keyring cannot find its {system} backend")
    backends[system].load()
    for module in (binding, "dicomweb_client", "pynetdicom", "filelock"):
        importlib.import_module(module)
    return f"DICOMweb, DICOM networking, {ssl.OPENSSL_VERSION}, {system} keyring"


def _slide(demo: Demo) -> str:
    with _opened(demo.slide.path) as series:
        slide = series.image
        assert isinstance(slide, Slide)
        coarsest = slide.levels[-1]
        overview = slide.read(len(slide.levels) - 1, 0, 0, coarsest.width_px, coarsest.height_px)
    _require(overview.std() > 5, "the slide is blank")
    _require(np.isclose(slide.microns_per_px or 0, demo.slide.microns_per_px), "wrong pixel size")
    return f"{len(slide.levels)} levels"


def _openslide(folder: Path) -> str:
    """Its tiles are not JPEG, which Capsight would decode without OpenSlide."""
    path, picture = folder / "ramp.tiff", np.tile(RAMP[..., None], (16, 16, 3))
    write_pyramid(path, picture, 1.0, compression="zlib")
    with _opened(path) as series:
        assert isinstance(series.image, Slide)
        _require(
            np.array_equal(series.image.read(0, 0, 0, 300, 300), picture[:300, :300]),
            "other pixels",
        )
    return "read back exactly"


def _slide_models(demo: Demo, runtime: Runtime) -> str:
    (x, y), seen = NEST_CENTRE_PX, []
    with _opened(demo.slide.path) as series:
        for model_id, reach in (("invasive", 800), ("breast", 160)):
            corners = ((-1, -1), (1, -1), (1, 1), (-1, 1))
            region_px = tuple((x + reach * across, y + reach * down) for across, down in corners)
            request = Request({"slide": series}, region_px=region_px)
            result = ANALYSES[model_id].run(request, runtime)
            _require(result.status is Status.OK, result.reason)
            seen.append(_as_stored(model_id, result.findings))
    return ", ".join(seen)


def _weights(runtime: Runtime) -> str:
    used = (name for analysis in ANALYSES.values() for name in analysis.networks(Request({})))
    model_ids = sorted({*used, *(card.stem for card in runtime.models.folder.glob("*.json"))})
    for model_id in model_ids:
        runtime.engine(model_id)
    return f"{', '.join(model_ids)} match their cards"


def _nodule(demo: Demo, runtime: Runtime) -> str:
    places_mm = (nodule.centre_mm for nodule in demo.chest.nodules)
    findings = _run("nodule", demo.chest.ct_path, runtime, *places_mm).findings
    large, small = (finding.probability or 0.0 for finding in findings)
    seen = f"large spiculated {percent(large)}, small smooth {percent(small)}"
    _require(large > runtime.models.card("nodule").threshold > small, seen)
    _as_stored("nodule", findings)
    volume_mm3 = findings[0].measurements.get("volume_mm3", 0)
    _require(np.isclose(volume_mm3, STORED_NODULE_MM3, 0.05), f"outlined {volume_mm3:.0f} mm³")
    return seen


def _search(demo: Demo, runtime: Runtime) -> str:
    findings = _run("nodule", demo.chest.ct_path, runtime).findings
    large, small = (
        [np.allclose(finding.point_mm or 0, nodule.centre_mm, atol=3) for finding in findings]
        for nodule in demo.chest.nodules
    )
    _require(any(large[:1]) and any(small), "the large nodule is not first, or the small is missed")
    return f"both nodules are among {len(findings)} marks"


def _petct(demo: Demo, runtime: Runtime) -> str:
    with _opened(demo.chest.pet_path) as pet, _opened(demo.chest.ct_path) as ct:
        request = Request({"pet": pet, "ct": ct})
        spots, votes = (ANALYSES[one].run(request, runtime) for one in ("hotspots", "petct"))
    for result in (spots, votes):
        _require(result.findings, result.reason)
    suv_max, majority = (
        spots.findings[0].measurements["suv_max"],
        votes.findings[0].facts["Majority"],
    )
    seen = f"first hot spot of SUVmax {suv_max:.1f}, voted {majority}"
    _require(
        abs(suv_max - demo.chest.nodules[0].suv) < 0.05 and majority.startswith("tumour"), seen
    )
    _as_stored("petct", votes.findings)
    return seen


def _report(demo: Demo, folder: Path, runtime: Runtime) -> str:
    from core.export.formats import Format
    from core.export.saving import Saver
    from core.review.case import Case
    from core.review.measurements import Measurement, Shape

    series, path = scan([demo.chest.ct_path]).series[0], folder / "report.pdf"
    x, y, z = demo.chest.nodules[0].centre_mm
    ruler = Measurement(series.info.key, Shape.LENGTH, ((x - 12, y, z), (x + 12, y, z)), (0, 0, 1))
    case = Case(series, series.open(), measurements=(ruler,))
    Saver(case, [], runtime.models, hide_identity=False).file(Format.PDF, path, Progress())
    written = path.read_bytes()
    _require(b"/FontFile2" in written and b"/DCTDecode" in written, "no font or no picture in it")
    return f"{len(written) // 1000} kB, with its font and pictures"


def _heart(demo: Demo, runtime: Runtime) -> str:
    native = demo.heart.path / "native"
    findings = _run("t1", native, runtime).findings
    _require(findings, "the myocardium was missed")
    septal_ms = findings[0].measurements.get("septal_t1_ms", 0)
    seen = [f"septal T1 {septal_ms:.0f} ms"]
    _require(abs(septal_ms - heart.NATIVE_T1_MS[heart.Tissue.WALL]) < 15, seen[0])
    for model_id, path in (("cardiac", demo.heart.path), ("cardiac-t1", native)):
        seen.append(_as_stored(model_id, _run(model_id, path, runtime).findings))
    return ", ".join(seen)


def _bleeding(demo: Demo, runtime: Runtime) -> str:
    findings = _run("bleeding", demo.capsule.path, runtime).findings
    _require(findings, "the painted bleed was missed")
    seen = f"first episode in frames {findings[0].frames}"
    _require(findings[0].key_frame in demo.capsule.bleeding_frames, seen)
    _as_stored("bleeding", findings)
    return seen
