"""Labelling what has been reviewed in the open study, and exporting it for training."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QHeaderView,
    QLayout,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from core.analyses.wording import count
from core.images.frames import FrameSequence
from core.readers.series import Image
from core.runtime.store import ModelStore
from core.training.cases.pseudonyms import NOBODY, stated_patient
from core.training.cases.specimen import Specimen
from core.training.cases.study import Study
from gui import privacy
from gui.jobs import JobRunner, Latest
from gui.panels.settings import Choice
from gui.pictures import rgb_image
from gui.widgets import PrivateEdit, column, label, resize_within_screen, row, set_role

EXPLANATION = (
    "Only what you have reviewed is listed, and only what has a label is exported. Accepting a "
    "finding seldom says what it is, so state that here. Exporting again replaces the rows."
)
PREVIEW_PX = 280
LABEL_PX = 230


class CasesDialog(QDialog):
    def __init__(
        self,
        studies: Sequence[Study],
        image: Image,
        jobs: JobRunner,
        folder: str,
        export: Callable[[Path, str], object],
        parent: QWidget,
    ) -> None:
        """`export` is given the folder, and the patient's identifier if one was typed."""
        super().__init__(parent)
        self.setWindowTitle("Export training cases")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._studies, self._image, self._export = studies, image, export
        self._previews = Latest(jobs, self, self._show_frame)
        self._specimens: dict[int, Specimen] = {}
        self.choices: dict[Specimen, Choice] = {}
        self.list = QTreeWidget(columnCount=2)
        self.list.setRootIsDecorated(False)
        self.list.setItemsExpandable(False)
        self.list.setAccessibleName("Reviewed findings")
        self.list.setHeaderLabels(["Model, and what it would learn from", "Your label"])
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.setColumnWidth(1, LABEL_PX)
        self.preview = label()
        self.preview.setFixedWidth(PREVIEW_PX)
        self.folder, self.patient = PrivateEdit(folder), PrivateEdit()
        self.status = label(role="muted", wrap=True)
        self.setLayout(column(*self._parts(), margin=12, spacing=8))
        self._fill()
        resize_within_screen(self, 920, 500)

    def accept(self) -> None:
        folder = Path(self.folder.text().strip()).expanduser()
        if not folder.is_absolute():
            self._refuse("Choose the folder in which your cases gather.", self.folder)
        elif not self.patient.text().strip() and not all(s.identity for s in self._nameless()):
            self._refuse(f"{NOBODY} Give the patient's identifier.", self.patient)
        else:
            self._export(folder, self.patient.text())
            super().accept()

    def _nameless(self) -> list[Study]:
        return [study for study in self._studies if not stated_patient(study.info)]

    def _parts(self) -> list[QWidget | QLayout]:
        browse = QPushButton("&Choose…", autoDefault=False)
        browse.clicked.connect(self._browse)
        self.folder.setAccessibleName("Folder")
        self.patient.setAccessibleName("Patient's identifier")
        fields = row(label("Folder", "muted"), self.folder, browse)
        if nameless := self._nameless():
            known = all(study.identity for study in nameless)
            self.patient.setPlaceholderText("As last time" if known else "Kept only as a pseudonym")
            fields.addLayout(row(label("Patient's identifier", "muted"), self.patient))
        else:
            self.patient.setParent(self)
            self.patient.hide()
        close, export = (
            QPushButton("Close", autoDefault=False),
            QPushButton("&Export", default=True),
        )
        close.clicked.connect(self.reject)
        export.clicked.connect(self.accept)
        end = row(self.status, close, export)
        end.setStretch(0, 1)
        return [label(EXPLANATION, wrap=True), row(self.list, self.preview), fields, end]

    def _fill(self) -> None:
        groups, cards = dict[str, QTreeWidgetItem](), ModelStore()
        for study in self._studies:
            for one in study.specimens:
                if one.model not in groups:
                    title = f"{cards.card(one.model).about.title} ({one.model})"
                    groups[one.model] = heading = QTreeWidgetItem(self.list, [title])
                    heading.setFlags(Qt.ItemFlag.ItemIsEnabled)
                    heading.setFirstColumnSpanned(True)
                    (font := heading.font(0)).setBold(True)
                    heading.setFont(0, font)
                item = QTreeWidgetItem(groups[one.model], [privacy.text(one.title)])
                item.setData(0, Qt.ItemDataRole.UserRole, len(self._specimens))
                self._specimens[len(self._specimens)] = one
                choice = self.choices[one] = Choice(item.text(0), partial(self._state, study, one))
                choice.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # which selects its row
                choice.offer({"": "Leave out", **one.choices}, study.label(one))  # type: ignore[dict-item]
                self.list.setItemWidget(item, 1, choice)
        self.list.expandAll()
        self.preview.setVisible(any(one.frame is not None for one in self.choices))
        self.list.currentItemChanged.connect(self._select)
        if first := next((heading.child(0) for heading in groups.values()), None):
            self.list.setCurrentItem(first)
        self._tally()

    def _state(self, study: Study, specimen: Specimen, chosen: object) -> None:
        study.state(specimen, str(chosen))
        self._tally()

    def _tally(self) -> None:
        labels = [text for study in self._studies for _, text in study.labelled()]
        self.status.setText(
            f"Labelled: {sum(map(bool, labels)):,} of {count(len(labels), 'item')}."
        )
        set_role(self.status, "muted")

    def _refuse(self, text: str, field: QWidget) -> None:
        self.status.setText(text)
        set_role(self.status, "danger")
        field.setFocus()

    def _select(self, item: QTreeWidgetItem | None) -> None:
        specimen = item and self._specimens.get(item.data(0, Qt.ItemDataRole.UserRole))
        number, frames = specimen.frame if specimen else None, self._image
        self.preview.clear()
        self._previews.cancel()  # Never one frame for another's label.
        if number is not None and isinstance(frames, FrameSequence):
            self._previews.request(lambda _: frames.frame(number))

    def _show_frame(self, frame: np.ndarray | None) -> None:
        if frame is not None:
            scale = self.devicePixelRatioF()
            picture = QPixmap.fromImage(rgb_image(frame)).scaledToWidth(
                round(PREVIEW_PX * scale), Qt.TransformationMode.SmoothTransformation
            )
            picture.setDevicePixelRatio(scale)
            self.preview.setPixmap(picture)

    def _browse(self) -> None:
        dialog = QFileDialog(self, "The folder in which your cases gather", self.folder.text())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        dialog.fileSelected.connect(self.folder.setText)
        dialog.open()
