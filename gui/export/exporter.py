"""The Report and Export actions. Files are made in the background from a snapshot."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QBuffer, QCoreApplication, QObject, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QMenu, QToolButton

from core.export.formats import Format, suggested_name
from core.export.privacy import BURNED_IN, DICOM_KEEPS_IDENTITY
from core.export.sources import Sources
from core.images.frames import FrameSequence
from core.images.slide import Slide
from core.images.volume import Volume
from core.progress import Progress
from core.readers.series import Image
from core.review.case import Case
from gui import privacy
from gui.jobs import Lane
from gui.keys import Binding
from gui.library import Library
from gui.models import Models
from gui.panels.question import Question
from gui.stage import Stage
from gui.widgets import tool_button

if TYPE_CHECKING:
    from core.export.saving import Saver

_ANY = Volume, Slide, FrameSequence
_SUITS: dict[Format, tuple[type, ...]] = {
    Format.PDF: _ANY,
    Format.SR: _ANY,
    Format.SEG: (Volume, Slide),
    Format.SC: _ANY,
    Format.NIFTI: (Volume,),
    Format.GEOJSON: (Slide, FrameSequence),
    Format.CSV: _ANY,
    Format.JSON: _ANY,
    Format.PNG: _ANY,
    Format.CLIP: (FrameSequence,),
}
_ENDINGS = {Format.PDF: "report", Format.CSV: "findings", Format.JSON: "findings"}
SEND = "Send to archive…"
NOT_READY = "Nothing can be exported until the series has been read."


class Exporter(QObject):
    def __init__(
        self,
        stage: Stage,
        library: Library,
        models: Models,
        selected: Callable[[], str | None],
        send: Callable[[], object],
    ) -> None:
        """`selected` gives the id of the selected finding, and `send` leads to an archive."""
        super().__init__(stage)
        self._stage, self._library, self._models, self._selected = stage, library, models, selected
        self._send = send
        documents = QStandardPaths.StandardLocation.DocumentsLocation
        self._folder = Path(QStandardPaths.writableLocation(documents))
        report = tool_button("Report", partial(self.ask, Format.PDF), tip="Save a PDF (Ctrl+P)")
        self._more = tool_button("Export ▾", lambda: None, tip="Save for other programs (Ctrl+E)")
        self._more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.menu = QMenu(self._more)
        self.menu.aboutToShow.connect(self._fill_menu)
        self._more.setMenu(self.menu)
        self.buttons = report, self._more
        stage.changed.connect(self._follow_stage)
        self._follow_stage()

    def bindings(self) -> Sequence[Binding]:
        return (
            Binding(("Ctrl+P",), "Save the report…", partial(self.ask, Format.PDF)),
            Binding(("Ctrl+E",), "Export…", self._drop_menu),
            Binding(("Ctrl+Shift+S",), SEND, self._send),
        )

    def ask(self, kind: Format) -> None:
        """Where to save it."""
        if not self._stage.workspace:
            return
        name = self._name(_ENDINGS.get(kind, kind))
        choose = partial(self._choose, kind.label, name, kind.suffix, partial(self.export, kind))
        if kind.is_dicom and privacy.is_on():
            title = "This export will name the patient"
            Question(self._stage.window(), title, DICOM_KEEPS_IDENTITY, "Export anyway", choose)
        else:
            choose()

    def export(self, kind: Format, path: Path) -> None:
        """`path` is the file, or the folder to make for a format that has several."""
        finding_id = self._selected() or ""

        def save(saver: Saver, progress: Progress) -> tuple[Path, list[str]]:
            if not kind.suffix:
                return saver.folder(kind, path, progress), []
            saver.file(kind, path, progress, finding_id)
            return path, []

        self._start(kind.label, save)

    def export_everything(self, folder: Path) -> None:
        """With identity hidden, that leaves DICOM out."""
        kinds = [one for one in self._offered() if not (one.is_dicom and privacy.is_on())]
        self._start("Every format", lambda saver, p: saver.everything(kinds, folder, p))

    def export_view(self, path: Path) -> None:
        if not (workspace := self._stage.workspace):
            return
        picture, sources = workspace.grab().toImage(), Sources(self._library.series.values())

        def save(_: Progress) -> tuple[Path, list[str]]:
            png = QBuffer()
            picture.save(png, "PNG")  # type: ignore[call-overload]
            sources.write(path, bytes(png.data().data()))
            return path, []

        self._run("Picture of the view", save)

    def _start(self, label: str, save: Callable[[Saver, Progress], tuple[Path, list[str]]]) -> None:
        if not (case := self._stage.case()):
            self._stage.notify(NOT_READY)
            return
        sources, hidden = list(self._library.series.values()), privacy.is_on()

        def work(progress: Progress) -> tuple[Path, list[str]]:
            from core.export.saving import Saver

            with own_image(case) as image:
                cards = self._models.runtime.models
                return save(Saver(replace(case, image=image), sources, cards, hidden), progress)

        self._run(label, work)

    def _run(self, label: str, work: Callable[[Progress], tuple[Path, list[str]]]) -> None:
        def done(saved: tuple[Path, list[str]]) -> None:
            path, notes = saved
            self._stage.notify(" ".join([f"{label} saved as {path.name}.", *notes]))

        # It is not the window's job, so that closing the study does not cancel it.
        owner = QCoreApplication.instance()
        assert owner
        self._stage.jobs.start(work, owner, Lane.READ, title=f"Saving: {label}", on_done=done)

    def _name(self, ending: str) -> str:
        series = self._stage.series
        return suggested_name(series.info if series and not privacy.is_on() else None, ending)

    def _choose(self, title: str, name: str, suffix: str, save: Callable[[Path], object]) -> None:
        dialog = QFileDialog(self._stage.window(), title, str(self._folder))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if suffix:
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setNameFilter(f"{title} (*.{suffix})")
            dialog.setDefaultSuffix(suffix)
            dialog.selectFile(f"{name}.{suffix}")
        else:
            dialog.setWindowTitle(f"{title}: choose where to make the folder {name}")
            dialog.setFileMode(QFileDialog.FileMode.Directory)
            dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        series = self._stage.series

        def chosen(text: str) -> None:
            path = Path(text) if suffix else Path(text) / name
            self._folder = path.parent
            if series is self._stage.series:
                save(path)
            else:  # A study that was still being found has opened behind the dialog.
                self._stage.notify("Nothing was saved, because another series has opened.")

        dialog.fileSelected.connect(chosen)
        dialog.open()

    def _offered(self) -> list[Format]:
        workspace = self._stage.workspace
        image = workspace.series.image if workspace else None
        is_still = isinstance(image, FrameSequence) and len(image) == 1
        kinds = [kind for kind, suited in _SUITS.items() if isinstance(image, suited)]
        if isinstance(image, FrameSequence):
            kinds.remove(Format.CLIP if is_still else Format.GEOJSON)
        return kinds

    def _fill_menu(self) -> None:
        menu = self.menu
        menu.clear()
        for kind in self._offered():
            action = menu.addAction(f"{kind.label}…", partial(self.ask, kind))
            if kind is Format.CLIP:
                action.setText("Clip of the selected episode…")
                action.setEnabled(self._selected() is not None)
        menu.addSeparator()
        for title, ending, suffix, save in (
            ("Picture of the view", "view", "png", self.export_view),
            ("Every format" + " but DICOM" * privacy.is_on(), "all", "", self.export_everything),
        ):
            choose = partial(self._choose, title, self._name(ending), suffix, save)
            menu.addAction(f"{title}…", choose)
        menu.addSeparator()
        menu.addAction(SEND, self._send)
        if privacy.is_on():
            menu.addSeparator()
            menu.addAction(f"Identity is hidden. {BURNED_IN}").setEnabled(False)

    def _drop_menu(self) -> None:
        if self._stage.workspace:
            self.menu.popup(self._more.mapToGlobal(self._more.rect().bottomLeft()))

    def _follow_stage(self) -> None:
        for button in self.buttons:
            button.setHidden(self._stage.workspace is None)


@contextmanager
def own_image(case: Case) -> Iterator[Image | None]:
    """The window closes a slide or video when the reader moves on, so an export opens its own."""
    if isinstance(case.image, Volume):
        yield case.image
    else:
        with closing(case.series.open()) as image:
            yield image
