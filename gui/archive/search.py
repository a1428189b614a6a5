"""Searching an archive, and retrieving a study from it."""

from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QPushButton, QSplitter

from core.archive.records import LONGEST_KEY, Matches, Query, SeriesRecord, StudyRecord
from core.archive.retrieval import Retrieved, retrieve
from core.archive.shelf import default_shelf
from gui import privacy, wording
from gui.archive.activity import Activity, button
from gui.archive.chooser import Chooser
from gui.archive.kept import KeptDialog
from gui.archive.table import Table, private
from gui.widgets import STRETCH, column, label, row

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink

_FIELDS = (
    ("&Name", "Family name first", 5),
    ("Patient &ID", "", 4),
    ("A&ccession", "", 4),
    ("&From", "YYYY-MM-DD", 3),
    ("&To", "YYYY-MM-DD", 3),
    ("&Modality", "Any", 2),
)
"""In the order of `Query`: a title, a hint and a share of the width."""
RETRIEVED = "The study has been retrieved. It is under Retrieved studies in the archive's dialog."


class SearchDialog(QDialog):
    def __init__(self, link: ArchiveLink) -> None:
        super().__init__(link.stage.window())
        self.setWindowTitle("Archive")
        self._link, self._summary = link, ("", "muted")
        self.chooser, self.activity = Chooser(link), Activity(link)
        self.fields: dict[str, QLineEdit] = {}
        form = row()
        for field, (text, hint, share) in zip(fields(Query), _FIELDS, strict=True):
            edit = self.fields[field.name] = QLineEdit(placeholderText=hint, maxLength=LONGEST_KEY)
            (title := label(text, "muted")).setBuddy(edit)
            form.addLayout(column(title, edit, spacing=2), share)
        self.search_button = button("Search", self._search)
        form.addWidget(self.search_button, 0, Qt.AlignmentFlag.AlignBottom)
        headings = (
            "Patient",
            "ID",
            "Born",
            "Date",
            "Accession",
            "Modality",
            "Files",
            "Description",
        )
        self.studies = Table("Studies", headings, _study_cells)
        self.series = Table("Series", ("Series", "Modality", "Files", "Description"), _series_cells)
        self.series.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        lists = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for table in (self.studies, self.series):
            lists.addWidget(table)
            table.itemDoubleClicked.connect(self._retrieve)
            table.itemSelectionChanged.connect(self._follow)
        lists.setSizes([200, 120])
        self.kept_button = button("Retrieved studies…", self._show_kept)
        self.retrieve_button = button("", self._retrieve, "primary")
        ends = row(self.kept_button, STRETCH, button("Close", self.reject), self.retrieve_button)
        layout = column(self.chooser, form, lists, self.activity, ends, margin=12, spacing=8)
        layout.setStretchFactor(lists, 1)
        self.setLayout(layout)
        room = self.screen().availableSize()
        self.resize(min(1040, room.width() - 20), min(620, room.height() - 50))

        self.studies.itemSelectionChanged.connect(self._list_series)
        self.chooser.changed.connect(self._forget_results)
        self.activity.changed.connect(self._follow)
        self.activity.failed.connect(self._tell_if_closed)
        privacy.switch.changed.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        if not self.activity.is_titled:  # A change of archive would cancel the retrieval.
            self.chooser.reload()
        self._follow()
        (self.fields["name"] if self.chooser.chosen else self.chooser.add_button).setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self.focusWidget() in self.fields.values():
            self.search_button.click()
        elif self.focusWidget() in (self.studies, self.series):
            self.retrieve_button.click()
        elif isinstance(focused := self.focusWidget(), QPushButton):
            focused.click()

    def _search(self) -> None:
        assert self.chooser.chosen
        query = Query(**{name: edit.text() for name, edit in self.fields.items()})
        self._forget_results()
        self.activity.ask(
            self.chooser.chosen, "Searching", lambda client, _: client.search(query), self._found
        )

    def _found(self, matches: Matches[StudyRecord]) -> None:
        number = len(matches.found)
        words = {0: "No study matches.", 1: "1 study."}.get(number, f"{number:,} studies.")
        self._summary = f"{words} {matches.caveat}", "warning" if matches.caveat else "muted"
        self.activity.say(*self._summary)
        self.studies.show_records(matches.found)
        if number == 1:
            self.studies.setCurrentIndex(self.studies.model().index(0, 0))
        if number:
            self.studies.setFocus()

    def _list_series(self) -> None:
        def listed(matches: Matches[SeriesRecord]) -> None:
            self.series.show_records(matches.found)
            self.activity.say(*((matches.caveat, "warning") if matches.caveat else self._summary))

        self.series.show_records(())
        if self.chooser.chosen and (chosen := self.studies.selected):
            study = chosen[0]
            self.activity.ask(
                self.chooser.chosen, "Listing the series", lambda c, _: c.series(study), listed
            )

    def _retrieve(self) -> None:
        assert self.chooser.chosen
        (study,), only = self.studies.selected, [one.uid for one in self.series.selected]
        fetch = partial(retrieve, study_uid=study.uid, root=default_shelf(), series_uids=only)
        self.activity.ask(
            self.chooser.chosen,
            "Retrieving",
            lambda client, progress: fetch(client, progress=progress, patient_id=study.patient_id),
            self._retrieved,
            cancelled=lambda: "Cancelled. Retrieving it again goes on from here.",
            titled=True,
        )

    def _retrieved(self, retrieved: Retrieved) -> None:
        """If the dialog was closed, the reader is at other work, and no study opens over it."""
        notice = retrieved.remark
        if self.isVisible():
            self.accept()
            self._link.open_paths([retrieved.folder])
        else:
            notice = f"{RETRIEVED} {notice}".strip()
        self.activity.say(*self._summary)
        if notice:
            self._link.stage.notify(notice)

    def _tell_if_closed(self, cause: str) -> None:
        if not self.isVisible():
            self._link.stage.notify(f"Nothing was retrieved. {cause}")

    def _forget_results(self) -> None:
        self.activity.cancel()
        self.activity.say("")
        self.studies.show_records(())
        self._follow()

    def _show_kept(self) -> None:
        kept = KeptDialog(self, self._link)
        kept.accepted.connect(self.accept)
        kept.open()

    def _follow(self) -> None:
        free, chosen = not self.activity.is_titled, len(self.series.selected)
        for widget in (self.chooser, self.studies, self.series, self.kept_button):
            widget.setEnabled(free)
        self.search_button.setEnabled(free and self.chooser.chosen is not None)
        self.retrieve_button.setEnabled(free and bool(self.studies.selected))
        is_part = 0 < chosen < len(self.series.records)
        self.retrieve_button.setText(f"Retrieve {f'{chosen} series' if is_part else 'the study'}")
        modes = QLineEdit.EchoMode
        for edit in list(self.fields.values())[:-1]:
            edit.setEchoMode(modes.Password if privacy.is_on() else modes.Normal)


def _study_cells(study: StudyRecord) -> tuple[object, ...]:
    who = study.patient_name, study.patient_id, wording.iso_date(study.birth_date)
    rest = private(study.accession), study.modalities, study.objects, private(study.description)
    return *map(private, who), wording.date(study.date), *rest


def _series_cells(series: SeriesRecord) -> tuple[object, ...]:
    return series.number, series.modality, series.objects, private(series.description)
