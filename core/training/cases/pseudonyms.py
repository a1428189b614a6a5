"""Names for patients and series that stay the same, and tell nothing without the user's key."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from core.errors import CapsightError
from core.files import user_folder, write_atomically
from core.readers.series import Series, SeriesInfo
from core.runtime.shelf import bundled_ids
from core.runtime.store import ModelStore
from core.training.manifest import ALIAS_PREFIX
from core.training.patients import canonical, is_among, patient_digest

NOBODY = "The file does not say whose it is, and a patient's cases must stay together."


@dataclass(frozen=True)
class Identity:
    export_id: str
    """Marks a series' rows, so that they can be replaced."""
    patient: str
    alias: str = ""
    """The digest by which a card knows this patient already, if one does."""
    key_id: str = ""


def stated_patient(info: SeriesInfo) -> str:
    """Empty if the file names nobody."""
    patient = info.patient
    return patient.id.strip() or (
        patient.name.strip("^ ") and f"{patient.name}{patient.birth_date}"
    )


class Pseudonyms:
    def __init__(self) -> None:
        self.file: Path = user_folder() / "pseudonyms.key"
        try:
            self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(self.file.with_suffix(".lock")):
                if not self.file.exists():
                    write_atomically(self.file, secrets.token_hex().encode())
                    self.file.chmod(0o600)
            self._key = self.file.read_bytes().strip()
        except OSError as error:
            raise CapsightError(f"{self.file} cannot be used: {error.strerror}.") from error
        self.key_id = self._name("k", "")

    def identity(
        self, series: Series, earlier: Identity | None, patient: str, models: ModelStore
    ) -> Identity:
        """`patient` is the user's word, which counts only if the file names nobody."""
        patient = stated_patient(series.info) or patient.strip()
        if not patient:
            if earlier and earlier.key_id == self.key_id:
                return earlier
            raise CapsightError(NOBODY)
        if earlier and earlier.key_id == self.key_id:
            export_id = earlier.export_id  # Saved work knows a series that has gained slices.
        else:
            known = series.fingerprint()
            export_id = self._name("s", repr((known.identifiers, sorted(known.samples.items()))))
        seen = any(is_among(patient, models.card(one).trained_on) for one in bundled_ids())
        alias = f"{ALIAS_PREFIX}{patient_digest(patient)}" if seen else ""
        return Identity(export_id, self._name("p", canonical(patient)), alias, self.key_id)

    def _name(self, kind: str, text: str) -> str:
        message = f"{kind}:{text}".encode(errors="backslashreplace")
        return f"{kind}-{hmac.digest(self._key, message, 'sha256').hex()[:16]}"
