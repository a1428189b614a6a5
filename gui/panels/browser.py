"""The series of every open study, with thumbnails, and the files that could not be read."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QMimeData, QModelIndex, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QDrag, QImage, QPainter, QPixmap
from PySide6.QtWidgets import (
    QFrame,
    QListView,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from core.readers.series import Kind, SeriesInfo
from gui import privacy, theme, wording
from gui.jobs import JobRunner, Lane
from gui.library import Library
from gui.panels.findings import LINE_PX, Index
from gui.panels.identity import patient_name, study_of
from gui.pictures import draw_cursor, draw_line, rgb_image, row_metrics, two_lines
from gui.widgets import column, label, plain_tip, tab_stop
from gui.workspaces.base import SERIES_MIME_TYPE

THUMBNAIL_PX = 56
SERIES_ROW_PX = THUMBNAIL_PX + 10
STUDY_ROW_PX = 42
FAILURE_ROW_PX = 80
MOST_FAILURES_LISTED = 500


class _Rows(QStyledItemDelegate):
    def __init__(self, view: SeriesList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        info, is_heading = self._view.rows[index.row()]
        rect = option.rect
        if is_heading:
            shown = privacy.info(info)
            study = " · ".join(
                filter(None, (wording.date(shown.study.date), shown.study.description))
            )
            draw_line(painter, rect.adjusted(10, 7, -6, -18), patient_name(info), bold=True)
            lower = rect.adjusted(10, 24, -6, -2)
            draw_line(painter, lower, study or shown.source.name, theme.MUTED, small=True)
            return
        if info.key == self._view.current_key:
            painter.fillRect(rect, QColor(theme.SELECTION))
            painter.fillRect(rect.x(), rect.y(), 3, rect.height(), QColor(theme.ACCENT))
        box = QRect(rect.topLeft() + QPoint(10, 5), QSize(THUMBNAIL_PX, THUMBNAIL_PX))
        painter.fillRect(box, QColor(theme.CANVAS))
        thumbnail = self._view.thumbnail(info.key)
        target = QRect(
            box.topLeft(), thumbnail.size().scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio)
        )
        target.moveCenter(box.center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, thumbnail)
        text = rect.adjusted(THUMBNAIL_PX + 18, 0, -4, 0)
        colour = theme.MUTED if info.kind is Kind.OTHER else theme.TEXT
        lines = two_lines(painter, wording.series_title(info), text.width())
        line = QRect(text.x(), rect.center().y() - LINE_PX * (len(lines) + 1) // 2, 0, LINE_PX)
        line.setWidth(text.width())
        for each in lines:
            draw_line(painter, line, each, colour)
            line.translate(0, LINE_PX)
        extent = " · ".join(filter(None, (info.modality, wording.series_extent(info))))
        numbered = f"{extent} · #{info.number}"
        fits = row_metrics(painter, small=True).horizontalAdvance(numbered) <= line.width()
        numbered = numbered if fits and info.number is not None else extent
        draw_line(painter, line, numbered, theme.MUTED, small=True)
        if option.state & QStyle.StateFlag.State_HasFocus:
            draw_cursor(painter, rect)


class SeriesList(QListWidget):
    chosen = Signal(str)
    chosen_beside = Signal(str)

    def __init__(
        self, library: Library, jobs: JobRunner, fits_beside: Callable[[SeriesInfo], bool]
    ) -> None:
        super().__init__()
        self.rows: list[tuple[SeriesInfo, bool]] = []
        """A series, and whether the row is the heading of its study."""
        self.current_key = ""
        self.thumbnails: dict[str, QImage] = {}
        self._thumbnails_held = False
        self._library, self._jobs, self._fits_beside = library, jobs, fits_beside
        self.setItemDelegate(_Rows(self))
        tab_stop(self, "Series")
        self.setDragEnabled(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        self.clicked.connect(self._clicked)
        self.activated.connect(self._activated)
        library.changed.connect(self._refill)
        privacy.switch.changed.connect(self._describe_again)

    def mark(self, key: str, *, hold_thumbnails: bool) -> None:
        """Thumbnails are held while a series opens, so that they do not delay its first image."""
        if key != self.current_key and (key, False) in (keys := [(i.key, h) for i, h in self.rows]):
            self.setCurrentRow(keys.index((key, False)))
            self.scrollToItem(self.currentItem())
        self.current_key, self._thumbnails_held = key, hold_thumbnails
        self.viewport().update()

    def step(self, rows: int) -> None:
        keys = [info.key for info, heading in self.rows if not heading]
        if keys:
            at = keys.index(self.current_key) + rows if self.current_key in keys else 0
            self.chosen.emit(keys[at % len(keys)])

    def thumbnail(self, key: str) -> QImage:
        """Null until it has been read. Only rows that are drawn ask for theirs."""
        if key not in self.thumbnails and not self._thumbnails_held:
            self.thumbnails[key] = QImage()
            series, size_px = self._library.series[key], 2 * THUMBNAIL_PX
            self._jobs.start(
                lambda _: series.thumbnail(size_px),
                self,
                Lane.BACKGROUND,
                on_done=partial(self._keep_thumbnail, key),
                on_failed=lambda _: None,  # Opening the series gives the cause.
            )
        return self.thumbnails.get(key, QImage())

    def drag_data(self, row: int) -> QMimeData:
        mime = QMimeData()
        mime.setData(SERIES_MIME_TYPE, self.rows[row][0].key.encode())
        return mime

    def startDrag(self, actions: Qt.DropAction) -> None:
        drag = QDrag(self)
        drag.setMimeData(self.drag_data(self.currentRow()))
        drag.setPixmap(QPixmap.fromImage(self.thumbnail(self.rows[self.currentRow()][0].key)))
        drag.exec(Qt.DropAction.CopyAction)

    def _keep_thumbnail(self, key: str, pixels: np.ndarray | None) -> None:
        if pixels is not None:
            self.thumbnails[key] = rgb_image(pixels)
            self.viewport().update()

    def _refill(self) -> None:
        studies: dict[object, list[SeriesInfo]] = {}
        for series in self._library.series.values():
            studies.setdefault(study_of(series.info), []).append(series.info)
        rows = []
        for infos in studies.values():
            rows += [(infos[0], True), *((info, False) for info in infos)]
        self.thumbnails = {k: v for k, v in self.thumbnails.items() if k in self._library.series}
        old, self.rows = self.rows, rows
        while self.count() > len(rows):
            self.takeItem(self.count() - 1)
        for number, row in enumerate(rows):
            if number >= len(old):
                self.addItem("")
            if number >= len(old) or old[number] != row:
                _describe(self.item(number), *row)

    def _describe_again(self) -> None:
        for number, row in enumerate(self.rows):
            _describe(self.item(number), *row)

    def _clicked(self, index: QModelIndex) -> None:
        self.chosen.emit(self.rows[index.row()][0].key)

    def _activated(self, index: QModelIndex) -> None:
        if self.hasFocus():  # A double click has chosen it already.
            self._clicked(index)

    def _show_menu(self, point: QPoint) -> None:
        index = self.indexAt(point)
        if not index.isValid() or self.rows[index.row()][1]:
            return
        info, _ = self.rows[index.row()]
        menu = QMenu(self)
        menu.addAction("Open", partial(self.chosen.emit, info.key))
        beside = menu.addAction("Open beside", partial(self.chosen_beside.emit, info.key))
        beside.setEnabled(self._fits_beside(info))
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(self.viewport().mapToGlobal(point))


def _describe(item: QListWidgetItem, info: SeriesInfo, is_heading: bool) -> None:
    flags = Qt.ItemFlag
    usable = flags.ItemIsEnabled | flags.ItemIsSelectable | flags.ItemIsDragEnabled
    item.setFlags(flags.NoItemFlags if is_heading else usable)
    item.setText(patient_name(info) if is_heading else wording.series_title(info))
    number = "" if is_heading or info.number is None else f" (series {info.number})"
    item.setToolTip(plain_tip(f"{item.text()}{number}\n{privacy.info(info).source}"))
    item.setSizeHint(QSize(0, STUDY_ROW_PX if is_heading else SERIES_ROW_PX))


class Browser(QFrame):
    def __init__(
        self, library: Library, jobs: JobRunner, fits_beside: Callable[[SeriesInfo], bool]
    ) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.setMinimumWidth(190)
        self._library = library
        self.series = SeriesList(library, jobs, fits_beside)
        self.failures = QListWidget()
        self.failures.setWordWrap(True)
        self.failures.setSpacing(3)
        tab_stop(self.failures, "Files not read")
        self.failures.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.failures.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.failures.setResizeMode(QListView.ResizeMode.Adjust)
        self.failures.setProperty("role", "failures")
        self.failure_count = label(role="danger")
        self._listed: list[object] = []
        heading = label("SERIES", "heading")
        for each in (heading, self.failure_count):
            each.setContentsMargins(10, 10, 10, 0)
        layout = column(heading, self.series, self.failure_count, self.failures, spacing=2)
        layout.setStretchFactor(self.series, 2)
        layout.setStretchFactor(self.failures, 1)
        self.setLayout(layout)
        library.changed.connect(self._list_failures)
        privacy.switch.changed.connect(self._list_failures)
        self._list_failures()

    def _list_failures(self) -> None:
        failures = list(self._library.failures.items())
        listed = [
            (privacy.path(p), privacy.text(why)) for p, why in failures[:MOST_FAILURES_LISTED]
        ]
        more = f" ({len(listed)} listed)" if len(failures) > len(listed) else ""
        self.failure_count.setText(f"{wording.count(len(failures), 'file')} not read{more}")
        self.failure_count.setVisible(bool(failures))
        self.failures.setVisible(bool(failures))
        if listed == self._listed:
            return
        self._listed = list(listed)
        self.failures.setMaximumHeight(FAILURE_ROW_PX * len(listed))
        self.failures.clear()
        for path, cause in listed:
            item = QListWidgetItem(f"{path.name}\n{wording.sentence(cause)}", self.failures)
            item.setToolTip(plain_tip(f"{path}\n{cause}"))
