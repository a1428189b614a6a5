"""The studies that have been retrieved: where they are, and opening or deleting them."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QWidget

from core.archive import shelf
from core.archive.shelf import Kept
from core.progress import Progress
from gui import wording
from gui.archive.activity import Activity, button
from gui.archive.table import Table, private
from gui.panels.question import Question
from gui.widgets import STRETCH, column, label, row

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink


class KeptDialog(QDialog):
    def __init__(self, parent: QWidget, link: ArchiveLink) -> None:
        super().__init__(parent)
        self.setWindowTitle("Retrieved studies")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._link, self._root = link, shelf.default_shelf()
        place = label(f"They stay on this computer, unencrypted, in {self._root}", wrap=True)
        place.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        headings = "Patient", "ID", "Date", "Holds", "MB", "Archive", "Description"
        self.table, self.activity = Table("Retrieved studies", headings, _cells), Activity(link)
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self.open_button = button("Open", self._open, "primary")
        self.delete_button = button("Delete…", self._ask_to_delete)
        url = QUrl.fromLocalFile(self._root)
        self._folder_button = button("Show the folder", partial(QDesktopServices.openUrl, url))
        left = self._folder_button, self.delete_button
        ends = row(*left, STRETCH, button("Close", self.reject), self.open_button)
        layout = column(place, self.table, self.activity, ends, margin=12, spacing=8)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.open_button.setDefault(True)
        self.resize(860, 420)
        self.table.itemSelectionChanged.connect(self._follow)
        self.table.itemDoubleClicked.connect(self.open_button.click)
        self.activity.changed.connect(self._follow)
        self._delete_and_list([])

    def _delete_and_list(self, unwanted: list[Kept]) -> None:
        root = self._root

        def work(progress: Progress) -> list[Kept]:
            for done, kept in enumerate(unwanted):
                progress.step(done, len(unwanted))
                shelf.delete(kept)
            return shelf.kept_studies(root)

        if self._is_open(unwanted):
            self._link.close_studies()
        self.activity.start("Deleting" if unwanted else "Listing", work, self._listed)

    def _listed(self, kept: list[Kept]) -> None:
        self.table.show_records(kept)
        total_mb = sum(one.size_mb for one in kept)
        self.activity.say(f"{total_mb:,} MB in all." if kept else "Nothing has been retrieved.")
        self._follow()

    def _open(self) -> None:
        self._link.open_paths([one.folder for one in self.table.selected])
        self.accept()

    def _ask_to_delete(self) -> None:
        chosen = self.table.selected
        text = "The images stay in the archive, and your saved work returns with them."
        text += " The open studies will be closed." * self._is_open(chosen)
        what = "this study" if len(chosen) == 1 else f"these {len(chosen):,} studies"
        delete = partial(self._delete_and_list, chosen)
        Question(self, f"Delete {what} from this computer?", text, "Delete", delete)

    def _is_open(self, some: list[Kept]) -> bool:
        sources = [series.info.source for series in self._link.library.series.values()]
        return any(source.is_relative_to(kept.folder) for source in sources for kept in some)

    def _follow(self) -> None:
        chosen = [] if self.activity.is_busy else self.table.selected
        self.open_button.setEnabled(bool(chosen) and all(one.is_finished for one in chosen))
        self.delete_button.setEnabled(bool(chosen))
        self._folder_button.setEnabled(bool(self.table.records))


def _cells(kept: Kept) -> tuple[object, ...]:
    study = kept.note.study
    who = private(study.patient_name), private(study.patient_id), wording.date(study.date)
    return *who, kept.extent, kept.size_mb, kept.note.archive, private(study.description)
