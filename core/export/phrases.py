"""What every export says of a finding, so that none drops its evidence level or its state."""

from collections.abc import Mapping

from core.analyses.wording import percent
from core.review.case import Entry, State
from core.runtime.cards import SHORT_SHA256

STATES = {
    State.PROPOSED: "Not reviewed",
    State.ACCEPTED: "Accepted",
    State.EDITED: "Accepted, edited",
    State.REJECTED: "Rejected",
}


def title(entry: Entry) -> str:
    probability = entry.finding.probability
    score = "" if probability is None else f" {percent(probability)}"
    about = ", ".join(filter(None, (entry.result.model, entry.result.evidence)))
    return f"{entry.finding.label}{score} ({about or 'the reader'})"


def weights_text(weights: Mapping[str, str]) -> str:
    """Each network with the start of its SHA-256."""
    return "; ".join(f"{name}={sha256[:SHORT_SHA256]}" for name, sha256 in weights.items())


def standing(entry: Entry) -> str:
    return STATES[entry.verdict.state] + ", stale" * bool(entry.verdict.stale)
