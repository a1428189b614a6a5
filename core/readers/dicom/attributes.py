"""The attributes that reading needs, and their values.

Values stay raw bytes until they are asked for, since most are only ever compared.
"""

import math
from typing import Any

import numpy as np

_TABLE = """
00020002 UI MediaStorageSOPClassUID   00020010 UI TransferSyntaxUID
00080005 CS SpecificCharacterSet      00080008 CS ImageType
00080016 UI SOPClassUID               00080018 UI SOPInstanceUID
00080020 DA StudyDate                 00080021 DA SeriesDate
00080022 DA AcquisitionDate           00080031 TM SeriesTime
00080032 TM AcquisitionTime           00080060 CS Modality
00080100 SH CodeValue                 00081030 LO StudyDescription
0008103E LO SeriesDescription         00089007 CS FrameType
00089208 CS ComplexImageComponent     0009100D DT GeScanDateTime
00100010 PN PatientName               00100020 LO PatientID
00100030 DA PatientBirthDate          00100040 CS PatientSex
00101020 DS PatientSize               00101030 DS PatientWeight
00181065 DS FrameTimeVector           00189074 DT FrameAcquisitionDateTime
00102210 CS AnatomicalOrientationType 00185101 CS ViewPosition
00200020 CS PatientOrientation        00200060 CS Laterality
00200062 CS ImageLaterality           00280A02 CS PixelSpacingCalibrationType
00180050 DS SliceThickness            00180081 DS EchoTime
00180082 DS InversionTime             00180088 DS SpacingBetweenSlices
00181030 LO ProtocolName              00181060 DS TriggerTime
00181063 DS FrameTime                 00181072 TM RadiopharmaceuticalStartTime
00181074 DS RadionuclideTotalDose     00181075 DS RadionuclideHalfLife
00181078 DT RadiopharmaceuticalStartDateTime
00181164 DS ImagerPixelSpacing        00181242 IS ActualFrameDuration
00182010 DS NominalScannedPixelSpacing
00186011 SQ SequenceOfUltrasoundRegions
00186024 US PhysicalUnitsXDirection   00186026 US PhysicalUnitsYDirection
0018602C FD PhysicalDeltaX            0018602E FD PhysicalDeltaY
00189079 FD InversionTimes            00189082 FD EffectiveEchoTime
00189087 FD DiffusionBValue           00189114 SQ MREchoSequence
00189115 SQ MRModifierSequence        00189117 SQ MRDiffusionSequence
00189118 SQ CardiacSynchronizationSequence
00189226 SQ MRImageFrameTypeSequence  00189329 SQ CTImageFrameTypeSequence
00189701 DT DecayCorrectionDateTime   00189758 CS DecayCorrected
00189759 CS AttenuationCorrected      0020000D UI StudyInstanceUID
0020000E UI SeriesInstanceUID         00200011 IS SeriesNumber
00200012 IS AcquisitionNumber         00200013 IS InstanceNumber
00200032 DS ImagePositionPatient      00200037 DS ImageOrientationPatient
00200052 UI FrameOfReferenceUID       00200100 IS TemporalPositionIdentifier
00209056 SH StackID                   00209111 SQ FrameContentSequence
00209113 SQ PlanePositionSequence     00209116 SQ PlaneOrientationSequence
00209128 UL TemporalPositionIndex     00209153 FD NominalCardiacTriggerDelayTime
00209170 SQ UnassignedSharedConvertedAttributesSequence
00209171 SQ UnassignedPerFrameConvertedAttributesSequence
00280002 US SamplesPerPixel           00280004 CS PhotometricInterpretation
00280006 US PlanarConfiguration       00280008 IS NumberOfFrames
00280010 US Rows                      00280011 US Columns
00280030 DS PixelSpacing              00280034 IS PixelAspectRatio
00280051 CS CorrectedImage            00280100 US BitsAllocated
00280101 US BitsStored                00280102 US HighBit
00280103 US PixelRepresentation       00281050 DS WindowCenter
00281051 DS WindowWidth               00281052 DS RescaleIntercept
00281053 DS RescaleSlope              00281054 LO RescaleType
00281056 CS VOILUTFunction            00281101 US RedPaletteColorLookupTableDescriptor
00283000 SQ ModalityLUTSequence       00283002 US LUTDescriptor
00283006 US LUTData                   00283010 SQ VOILUTSequence
00289110 SQ PixelMeasuresSequence     00289132 SQ FrameVOILUTSequence
00289145 SQ PixelValueTransformationSequence
004008EA SQ MeasurementUnitsCodeSequence
00409096 SQ RealWorldValueMappingSequence
00409224 FD RealWorldValueIntercept   00409225 FD RealWorldValueSlope
00480006 UL TotalPixelMatrixColumns   00480007 UL TotalPixelMatrixRows
00540016 SQ RadiopharmaceuticalInformationSequence
00540022 SQ DetectorInformationSequence
00541001 CS Units                     00541006 CS SUVType
00541102 CS DecayCorrection           00541300 DS FrameReferenceTime
0062000A SQ SegmentIdentificationSequence
0062000B US ReferencedSegmentNumber   3004000C DS GridFrameOffsetVector
52009229 SQ SharedFunctionalGroupsSequence
52009230 SQ PerFrameFunctionalGroupsSequence
70531000 DS PhilipsSuvScale           70531009 DS PhilipsActivityScale
""".split()  # noqa: SIM905

KEYWORDS = {int(tag, 16): keyword for tag, keyword in zip(_TABLE[::3], _TABLE[2::3], strict=True)}
VRS = dict(zip(_TABLE[2::3], _TABLE[1::3], strict=True))
BINARY_TYPES = {"US": "<u2", "UL": "<u4", "FD": "<f8"}


class Attributes(dict[str, Any]):
    """Keywords to little-endian bytes, or to a list of `Attributes` for a sequence."""

    __slots__ = ()

    def code(self, keyword: str) -> str:
        """A value in the default repertoire, such as a UID, a date or a defined term."""
        return self.get(keyword, b"").decode("latin-1").strip(" \0")

    def text(self, keyword: str) -> str:
        """A value in the file's own character set."""
        raw = self.get(keyword, b"")
        if raw.isascii() and b"\x1b" not in raw:
            return self.code(keyword)
        from core.readers.dicom.library import decode_text

        return decode_text(raw, self.code("SpecificCharacterSet"), VRS[keyword]).strip(" \0")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """Empty if the value is absent or malformed."""
        raw = self.get(keyword)
        if not raw:
            return ()
        try:
            if binary := BINARY_TYPES.get(VRS[keyword]):
                values = tuple(np.frombuffer(raw, binary).tolist())
            else:
                # Some writers follow their locale and use a decimal comma.
                values = tuple(map(float, raw.rstrip(b" \0").replace(b",", b".").split(b"\\")))
        except ValueError:
            return ()
        return values if math.isfinite(sum(values)) else ()

    def number(self, *keywords: str) -> float | None:
        """The first value of the first of these attributes that has one."""
        for keyword in keywords:
            if keyword in self and (values := self.numbers(keyword)):
                return values[0]
        return None

    def integer(self, keyword: str, default: int = 0) -> int:
        raw = self.get(keyword)
        if not raw:
            return default
        if VRS[keyword] == "US":
            return int.from_bytes(raw[:2], "little")
        values = self.numbers(keyword)
        return int(values[0]) if values else default

    def item(self, keyword: str) -> "Attributes":
        """A sequence's first item, or an empty one."""
        items = self.get(keyword)
        return items[0] if items else Attributes()
