"""What the window and a workspace may ask of each other."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from PySide6.QtCore import QMimeData, QObject, Signal
from PySide6.QtWidgets import QWidget

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Mask
from core.readers.series import OpenSeries, Series, SeriesInfo, TagRow
from core.review.case import KeyImage, State
from core.review.work import Work
from gui.jobs import Job, JobRunner
from gui.keys import Binding

if TYPE_CHECKING:
    from core.runtime.cards import Card

SERIES_MIME_TYPE = "application/x-capsight-series"


def dragged_series_key(mime: QMimeData) -> str | None:
    """The key of the series that is being dragged from the browser, if one is."""
    return bytes(mime.data(SERIES_MIME_TYPE).data()).decode() or None


class Host(Protocol):
    """The window, as a workspace sees it."""

    jobs: JobRunner

    def catalogue(self) -> Sequence[SeriesInfo]:
        """Every series in the browser so far."""

    def series_of(self, key: str) -> Series:
        """One of the `catalogue`."""

    def open_companion(
        self, key: str, owner: QObject, on_open: Callable[[OpenSeries], object]
    ) -> Job:
        """Read another series in full, in the background. The window shows any failure."""

    def tags(self, key: str, phase: int, index: int) -> list[TagRow]:
        """As `Series.tags`. It reads a file, so call it in a job."""

    def work(self, key: str) -> Work:
        """The reader's saved work on the main series or on a companion that has opened."""

    def results(self) -> Sequence[Result]:
        """The main series' results so far, whole even while the user has hidden them."""

    def offered(self) -> Mapping[str, str]:
        """The titles, by id, of the models that can run on the main series."""

    def card(self, model_id: str) -> Card | None:
        """The card of a model on offer for the main series: see `Workspace.models_changed`."""

    def run(self, model_id: str, **fields: object) -> None:
        """Run a model on offer, in place of its last run. `fields` are those of `Request`."""

    def amend(self, finding_id: str, outline: Mask) -> None:
        """Correct the finding's outline of that name and phase, as one step to undo."""

    def undo(self) -> None:
        """Take back the last change to saved work, as Ctrl+Z does."""

    def redo(self) -> None: ...

    def view_as_slide(self, as_slide: bool) -> None:
        """Reopen a lone picture in the slide workspace, or in the capsule one."""

    def notify(self, text: str) -> None:
        """Show a notice above the workspace until the user dismisses it."""


class Workspace(QWidget):
    """Shows one main series for all its life: the window builds a new one for the next.

    Start background work with `host.jobs`, owned by the workspace or one of its widgets, so that
    it ends with the workspace. A dropped series that no widget accepts becomes the main series.
    """

    placed = Signal(object)
    """With a place tool armed, the user clicked this `PointMm` in the main series."""
    place_tool_dropped = Signal()
    """The user chose one of the workspace's own tools in place of the armed one."""
    finding_clicked = Signal(str)
    """The user picked the finding with this id on the image."""
    shown_changed = Signal()
    """`shown` has a new answer."""
    corrected = Signal()
    """The reader changed what a volume's values or lengths mean, so results may be stale."""

    asks_pixel_size = False
    """It asks for µm/px itself and gives it in `request_fields`, so the inspector does not."""
    panel: QWidget | None = None
    """Set in `__init__`, it is shown in the inspector, below the models. The window deletes it."""
    lists_findings = False
    """The `panel` stands in for the window's findings list; the `*_finding` methods get its keys.

    `finding_clicked` still selects a finding, shows its detail card and calls `go_to`.
    """

    def __init__(self, host: Host, series: OpenSeries) -> None:
        """A volume may still be filling: see `Volume.readable` and `image_grew`."""
        super().__init__()
        self.host = host
        self.series = series
        self.work = host.work(series.info.key)

    def image_grew(self, complete: bool) -> None:
        """More of the image has been read. Called last with `complete`, even if it came whole."""

    def catalogue_changed(self) -> None:
        """`host.catalogue` has a new answer."""

    def show_results(self, results: Sequence[Result]) -> None:
        """Draw these results' and their findings' overlays, in place of any drawn before.

        All belong to the main series, or to one fused with it. Called up to ten times a
        second while a model runs.
        """

    def models_changed(self) -> None:
        """`host.offered`, `card` and `run` can be used from now on. No model has started yet."""

    def request_fields(self, model_id: str) -> Mapping[str, object]:
        """Fields of `Request` for every run of this model, whoever starts it."""
        return {}

    def step_finding(self, rows: int) -> None:
        """Select the next or the previous row of the `panel`, if it `lists_findings`."""

    def selected_finding(self) -> str | None:
        """The id of the `panel`'s selected row, if it `lists_findings`."""
        return None

    def decide_finding(self, state: State) -> None:
        """Accept or reject the `panel`'s selected row, if it `lists_findings`."""

    def comment_on_finding(self) -> None:
        """Give the keyboard to the comment on that row."""

    def illustrate_finding(self) -> None:
        """Keep the view as a key image of that row."""

    def count_findings(self, model_id: str) -> int | None:
        """How many of this model's the `panel` lists, if that is not its result's number."""
        return None

    def mark_findings(self, selected_id: str | None, rejected: frozenset[str]) -> None:
        """Which of the findings in `show_results` is selected, and which are rejected."""

    def key_image(self) -> KeyImage | None:
        """The present view of the main series, to be kept with a finding."""
        return None

    def show_key_image(self, view: KeyImage) -> None:
        """Go back to a view that `key_image` gave."""

    def undo_draft(self) -> bool:
        """Take back part of an unfinished shape. If there is none, saved work is undone."""
        return False

    def work_changed(self) -> None:
        """Undo or redo has changed saved work, of the main series or of a companion."""

    def go_to(self, finding: Finding) -> None:
        """Bring the selected finding into view."""

    def set_place_tool(self, prompt: str | None) -> None:
        """Arm the tool whose clicks emit `placed`, and show its hint; `None` disarms it."""

    def can_show_beside(self, info: SeriesInfo) -> bool:
        """Whether the browser should offer to open this series beside the main one."""
        return False

    def show_beside(self, key: str) -> None:
        """Open a series beside the main one."""

    def shown(self) -> Sequence[SeriesInfo]:
        """Every series on screen, the main one first, for the identity banner."""
        return (self.series.info,)

    def is_idle(self) -> bool:
        """False while a redraw is owed that is not one of `host.jobs`. Playback counts as idle."""
        return True

    def bindings(self) -> Sequence[Binding]:
        """Its keys and gestures; the window installs them and lists them on the sheet.

        The keys of `MainWindow.bindings` are taken, and Esc is while a place tool is armed.
        """
        return ()

    def release(self) -> None:
        """The workspace is about to be deleted: stop timers and let go of images."""
