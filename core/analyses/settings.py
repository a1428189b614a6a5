"""What an analysis lets the user choose or supply, through the window or `--set`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from core.analyses.overlays import Mask
from core.analyses.places import parse_point
from core.errors import CapsightError

type Value = float | str | bool
_SWITCH_WORDS = {"true": True, "yes": True, "on": True, "1": True}
_SWITCH_WORDS |= {"false": False, "no": False, "off": False, "0": False}


class Scope(StrEnum):
    SITE = "site"
    """Entered once for every study, as a reference range is."""
    SERIES = "series"
    FINDING = "finding"


@dataclass(frozen=True)
class Setting:
    name: str
    """Ends in its unit, as in `haematocrit_percent`."""
    label: str
    default: Value | None = None
    """`None` where nothing may be assumed."""
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    """Set for a number. If it is no number, choice or place, it is a switch."""
    scope: Scope = Scope.SERIES
    is_place: bool = False
    """Its value is the text "X,Y,Z" in LPS millimetres, which a click in the window gives."""

    def allows(self, value: object) -> bool:
        if self.choices:
            return value in self.choices
        if self.is_place:
            with suppress(ValueError):
                return isinstance(value, str) and bool(parse_point(value))
            return False
        if not self.limits:
            return isinstance(value, bool)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.limits[0] <= value <= self.limits[1]  # type: ignore[operator]

    def checked(self, value: Value) -> Value:
        """Raises `CapsightError`, saying what is allowed."""
        if self.allows(value):
            return value
        allowed = "a number from {:g} to {:g}".format(*self.limits) if self.limits else "yes or no"
        allowed = "three numbers X,Y,Z in millimetres" if self.is_place else allowed
        raise CapsightError(f"{self.label} must be {' or '.join(self.choices) or allowed}")

    def parse(self, text: str) -> Value:
        """As typed on the command line. Raises `CapsightError`."""
        if self.limits and not self.choices:
            with suppress(ValueError):
                return self.checked(float(text.replace("−", "-")))
        words = {choice.casefold(): choice for choice in self.choices} or _SWITCH_WORDS
        return self.checked(words.get(text.strip().casefold(), text))


def check_settings(declared: Iterable[Setting], given: Mapping[str, Value]) -> None:
    for setting in declared:
        if setting.name in given:
            setting.checked(given[setting.name])


def allowed_among(declared: Iterable[Setting], saved: Mapping[str, Value]) -> dict[str, Value]:
    """Those that an analysis declares and allows. Another version may have saved others."""
    return {one.name: saved[one.name] for one in declared if one.allows(saved.get(one.name))}


@dataclass(frozen=True)
class Amendment:
    """What the reader has changed in one finding. The analysis measures it again from these."""

    outlines: tuple[Mask, ...] = ()
    """Each stands in for the finding's own `Mask` of the same name and phase."""
    settings: Mapping[str, Value] = field(default_factory=dict)
