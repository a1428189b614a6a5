"""Who is who in a data set, so that nobody is on both sides of a split."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterable, Mapping

import numpy as np

MOST_NAMED = 20
IMAGE_DIGESTS = "file_digest", "pixel_digest"


def canonical(patient: str) -> str:
    """Identifiers that differ only in letter case or spaces are one patient's.

    So are numbers with and without the leading zeros, which a spreadsheet drops.
    """
    text = "".join(unicodedata.normalize("NFKC", patient).casefold().split())
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def patient_digest(patient: str) -> str:
    """Cards are passed around, so they hold no patient identifiers."""
    return _digest(canonical(patient))


def patient_digests(examples: Mapping[str, np.ndarray]) -> set[str]:
    return set(map(patient_digest, set(examples["patient"])))


def is_among(patient: str, digests: Collection[str]) -> bool:
    """Earlier cards kept an identifier's spaces and zeros."""
    return patient_digest(patient) in digests or _digest(patient.casefold()) in digests


def rows_among(examples: Mapping[str, np.ndarray], digests: Iterable[str]) -> np.ndarray:
    """The rows of every patient that a card knows by one of these digests."""
    known = set(digests)
    names = [one for one in set(examples["named"]) if is_among(one, known)]
    met = np.isin(examples["named"], names) | np.isin(examples["alias"], list(known))
    return np.isin(examples["patient"], examples["patient"][met])


def people(examples: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each row's patient, where those who share an image are one, under the first's name."""
    first: dict[str, str] = {}

    def root(patient: str) -> str:
        while patient in first:
            patient = first[patient]
        return patient

    for key in IMAGE_DIGESTS:
        owners: dict[str, str] = {}
        for digest, patient in zip(examples[key], examples["patient"], strict=True):
            if digest:
                low, high = sorted((root(owners.setdefault(digest, patient)), root(patient)))
                if low != high:
                    first[high] = low
    return np.array(list(map(root, examples["patient"])))


def names_of(examples: Mapping[str, np.ndarray], persons: np.ndarray, some: Iterable[str]) -> str:
    """Those of `people`, each with all of the ways in which the manifest writes them."""
    some, words = sorted(some), []
    for person in some[:MOST_NAMED]:
        rows = persons == person
        spellings = " = ".join(f"'{name}'" for name in sorted(set(examples["named"][rows])))
        words.append(spellings + _common_image(examples, np.flatnonzero(rows)))
    more = len(some) - len(words)
    return ", ".join(words) + f" and {more:,} more" * bool(more)


def _common_image(examples: Mapping[str, np.ndarray], rows: np.ndarray) -> str:
    firsts: dict[str, int] = {}
    for row in rows:
        for digest in filter(None, (examples[key][row] for key in IMAGE_DIGESTS)):
            first = firsts.setdefault(digest, row)
            if examples["patient"][first] != examples["patient"][row]:
                return " (lines {} and {} have the same image)".format(
                    *examples["line"][[first, row]]
                )
    return ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
