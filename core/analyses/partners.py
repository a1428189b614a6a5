"""Which series may be analysed together. Never those of two patients."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import permutations

from core.analyses.analysis import MODALITY_ROLES, Analysis
from core.analyses.folders import nearest
from core.readers.series import Kind, SeriesInfo

type Cast = Mapping[str, SeriesInfo]
"""Series by role, the main one first."""
MOST_ANONYMOUS = 3
_PLACEHOLDER_ID = re.compile(r"\W*(anon[a-z]*|unknown|none|patient|id|[0x]*)\W*", re.IGNORECASE)


def same_patient(one: SeriesInfo, other: SeriesInfo) -> bool:
    """By one study, or by an ID that is no anonymiser's placeholder and that nothing belies."""
    if not (one.is_dicom and other.is_dicom):
        return False
    if one.study.uid and (one.study.uid, one.patient) == (other.study.uid, other.patient):
        return True
    first, second = one.patient, other.patient
    if first.id != second.id or is_anonymised(one):
        return False
    stated = (
        (first.name, second.name),
        (first.birth_date, second.birth_date),
        (first.sex, second.sex),
    )
    return all(a.casefold() == b.casefold() for a, b in stated if a and b)


def is_anonymised(info: SeriesInfo) -> bool:
    """Whether its patient ID is one that many patients may have been given."""
    return bool(_PLACEHOLDER_ID.fullmatch(info.patient.id))


def eligible(main: SeriesInfo, catalogue: Iterable[SeriesInfo]) -> list[SeriesInfo]:
    """What a user may choose as a partner. Files that name nobody are the user's to vouch for."""
    return [
        other
        for other in catalogue
        if other.key != main.key
        and other.kind is main.kind is not Kind.OTHER
        and (same_patient(main, other) or not (main.is_dicom or other.is_dicom))
    ]


def partners_of(analysis: Analysis, main: SeriesInfo, catalogue: Iterable[SeriesInfo]) -> Cast:
    """Those that are taken unasked."""
    others = eligible(main, catalogue) if main.is_dicom and len(analysis.roles) > 1 else []
    return analysis.partners(main, nearest(main, others)) if others else {}


def anonymous_cast(
    analysis: Analysis, files: Sequence[SeriesInfo], fits: Callable[[Cast], bool]
) -> Cast | None:
    """The roles of files that name no patient and were given together, if they belong together.

    They do if their names say the partners' roles, as `post.nii.gz` does, if the analysis pairs
    them itself, or if they fit only as two modalities. Otherwise they may be different patients.
    """
    if not 2 <= len(files) <= min(len(analysis.roles), MOST_ANONYMOUS):
        return None
    main_role, roles = analysis.roles[0], analysis.roles[1:MOST_ANONYMOUS]
    mains = [(main, [info for info in files if info is not main]) for main in files]
    casts: list[Cast] = [
        {main_role: main, **dict(zip(taken, rest, strict=True))}
        for main, rest in mains
        for taken in permutations(roles, len(rest))
    ]
    for cast in casts:
        if all([info for info in files if _names(info, r)] == [cast[r]] for r in [*cast][1:]):
            return cast
    for main, rest in mains:
        cast = {main_role: main, **analysis.partners(main, rest)}
        if len(cast) == len(files) and fits(cast):
            return cast
    if all(fits({main_role: info}) for info in files):
        return None
    fused = (cast for cast in casts if all(role in MODALITY_ROLES for role in [*cast][1:]))
    return next(filter(fits, fused), None)


def _names(info: SeriesInfo, role: str) -> bool:
    return role.split("_")[0] in re.findall("[a-z]+", info.source.name.lower())
