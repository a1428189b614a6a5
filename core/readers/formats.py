"""Telling a file's format from its first bytes."""

from enum import Enum

HEAD_BYTES = 8192


class Format(Enum):
    DICOM = "DICOM"
    VOLUME = "a NIfTI, NRRD or MetaImage volume"
    SLIDE = "a slide"
    VIDEO = "a video"
    PICTURE = "a picture"
    ZIP = "a ZIP archive"


_SUFFIXES = {
    Format.DICOM: (".dcm", ".dicom", ".ima"),
    Format.VOLUME: (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"),
    Format.SLIDE: (".svs", ".tif", ".tiff", ".ndpi", ".scn", ".bif", ".svslide"),
    Format.VIDEO: (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
    Format.PICTURE: (".jpg", ".jpeg", ".png", ".bmp", ".webp"),
    Format.ZIP: (".zip",),
}
_SLIDE_INDEXES = (".mrxs", ".vms", ".vmu", ".czi", ".svslide")
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_VIDEO = (b"\x1a\x45\xdf\xa3", b"\0\0\1\xba", b"\0\0\1\xb3", b"\x30\x26\xb2\x75")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_NOT_VIDEO_BRANDS = (b"heic", b"heix", b"mif1", b"avif", b"M4A ")
_TRANSPORT_PACKET_BYTES = 188


def identify(name: str, head: bytes) -> Format | None:
    if head[128:132] == b"DICM":
        return Format.DICOM
    name = name.lower()
    if head and name.endswith(_SUFFIXES[Format.VOLUME]):
        return Format.VOLUME
    if head.startswith(_TIFF) or (head and name.endswith(_SLIDE_INDEXES)):
        return Format.SLIDE
    riff = head[8:12] if head.startswith(b"RIFF") else b""
    bitmap = head.startswith(b"BM") and head[6:10] == bytes(4)
    if head.startswith((b"\xff\xd8\xff", b"\x89PNG")) or riff == b"WEBP" or bitmap:
        return Format.PICTURE
    # FFmpeg also opens playlists, which can point at the network: only containers get that far.
    if (
        head.startswith(_VIDEO)
        or riff == b"AVI "
        or (head[4:8] in _MP4_BOXES and head[8:12] not in _NOT_VIDEO_BRANDS)
        or head[::_TRANSPORT_PACKET_BYTES].startswith(b"GGGGGGGG")
    ):
        return Format.VIDEO
    if head.startswith((b"PK\3\4", b"PK\5\6")) and name.endswith(".zip"):
        return Format.ZIP
    return Format.DICOM if _is_bare_dicom(head) else None


def promised_by_name(name: str) -> Format | None:
    name = name.lower()
    return next((found for found, ends in _SUFFIXES.items() if name.endswith(ends)), None)


def _is_bare_dicom(head: bytes) -> bool:
    """Without a preamble, a file opens with an early element of group 2 or 8, and has UIDs."""
    little = head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0"
    big = head[:3] == b"\0\x08\0"
    return head.startswith(b"DICM\2\0") or ((little or big) and b"1.2.840.10008." in head)
