"""The inspector's list of measurements, so that those on other slices are not overlooked."""

from PySide6.QtCore import QModelIndex, QSize, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from core.review.measurements import Measurement
from gui import wording
from gui.widgets import STRETCH, column, frame, label, plain_tip, row, tab_stop, tool_button
from gui.workspaces.radiology.commands import Commands
from gui.workspaces.radiology.figures import size_lines
from gui.workspaces.radiology.scan import Scan

_ROW_PX = 24
_MOST_ROWS_SHOWN = 4


class MeasurementList(QWidget):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands = commands
        self._listed: list[tuple[Measurement, str]] = []
        self._heading = label(role="heading")
        self.delete = tool_button(
            "Delete", commands.then_redraw(commands.delete_selected), tip="Del", role="link"
        )
        self.rows = QListWidget()
        tab_stop(self.rows, "Measurements")
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.rows.setProperty("role", "measurements")
        self.rows.pressed.connect(self._pressed)
        self.rows.activated.connect(self._pressed)
        self._body = frame(column(row(self._heading, STRETCH, self.delete), self.rows, spacing=0))
        self._body.hide()
        self.setLayout(column(self._body))

    def refresh(self) -> None:
        lightbox = self._commands.lightbox
        scans = {scan.info.key: scan for scan in lightbox.scans}
        every = [(m, scans[m.series_key].length_units) for m in lightbox.every_measurement()]
        if every != self._listed:
            while self.rows.count() > len(every):
                self.rows.takeItem(self.rows.count() - 1)
            for number, entry in enumerate(every):
                if [entry] != self._listed[number : number + 1]:
                    item = self.rows.item(number) or QListWidgetItem(self.rows)
                    self._describe(item, entry[0], scans[entry[0].series_key])
            self._listed = every
            self._heading.setText(f"MEASUREMENTS  {len(every):,}")
            self.rows.setFixedHeight(_ROW_PX * min(len(every), _MOST_ROWS_SHOWN))
            self._body.setVisible(bool(every))
        chosen = (n for n, (each, _) in enumerate(every) if each.id == lightbox.selected)
        self.rows.setCurrentRow(next(chosen, -1))
        self.delete.setEnabled(lightbox.selected_measurement is not None)

    def reword(self) -> None:
        self._listed = []
        self.refresh()

    def _describe(self, item: QListWidgetItem, measurement: Measurement, scan: Scan) -> None:
        text = " ".join([measurement.shape.capitalize(), *size_lines(measurement, scan)])
        main = self._commands.lightbox.main
        if not scan.same_patient(main):
            text = f"Other patient: {text}"
        elif scan not in main.family:
            text = f"{wording.date(scan.info.study.date) or 'Beside'}: {text}"
        item.setText(text)
        item.setToolTip(plain_tip(f"{text}\n{wording.series_title(scan.info)}"))
        item.setSizeHint(QSize(0, _ROW_PX))

    def _pressed(self, index: QModelIndex) -> None:
        self._commands.then_redraw(self._commands.go_to, self._listed[index.row()][0])()
