"""DICOM's status codes in words. An archive's own comments may name a patient, and are not used."""


def is_stored(status: int) -> bool:
    """With or without a warning."""
    return status in (0x0000, 0x0001, 0x0107, 0x0116) or status >> 12 == 0xB


def store_failure(status: int | None) -> str:
    if status is None:
        return "The archive would not store it."
    if status >> 8 == 0xA7:
        cause = "is out of space or other resources"
    else:
        causes = {0x0122: "does not take this kind of object", 0x0124: "does not permit this"}
        cause = causes.get(status, "would not store it")
    return f"The archive {cause} (status {status:04X})."
