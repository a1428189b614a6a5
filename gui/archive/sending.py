"""Saying what would go to which archive, and sending it on a click."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog

from core.archive import reviewed, sending
from core.archive.reviewed import Parcel
from core.export.privacy import DICOM_KEEPS_IDENTITY
from core.progress import Progress
from core.review.case import Case
from gui import privacy
from gui.archive.activity import Activity, button
from gui.archive.chooser import Chooser
from gui.export.exporter import own_image
from gui.widgets import STRETCH, column, frame, label, row

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink


class SendDialog(QDialog):
    """Return sends nothing."""

    def __init__(self, link: ArchiveLink, case: Case) -> None:
        super().__init__(link.stage.window())
        self.setWindowTitle("Send to archive")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._link, self._case = link, case
        self._parcels: list[Parcel] = []
        self.chooser, self.activity = Chooser(link), Activity(link)
        self._contents = label(wrap=True)
        self.kinds = {kind: QCheckBox(kind.label) for kind in reviewed.KINDS}
        cautions = " ".join([sending.LASTING, *[DICOM_KEEPS_IDENTITY] * privacy.is_on()])
        self.send_button = button("Send", self._send, "primary")
        self._close_button = button("Close", self.reject)
        layout = column(
            frame(column(self._contents, STRETCH, margin=12), "card"),
            row(*self.kinds.values(), STRETCH, spacing=16),
            self.chooser,
            label(cautions, "muted", wrap=True),
            self.activity,
            row(STRETCH, self._close_button, self.send_button),
            margin=16,
            spacing=12,
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.resize(800, 400)
        for box in self.kinds.values():
            box.setChecked(True)
            box.toggled.connect(self._prepare)
        self.chooser.changed.connect(self._follow)
        self.activity.changed.connect(self._follow)
        self.chooser.reload()
        self._close_button.setFocus()
        self._prepare()

    def reject(self) -> None:
        """While it is sending, this only cancels, so that the reader sees how far it came."""
        if self.activity.is_titled:
            self.activity.cancel()
        else:
            super().reject()

    def _prepare(self) -> None:
        case, kinds = self._case, [kind for kind, box in self.kinds.items() if box.isChecked()]
        series = {**self._link.library.series, case.info.key: case.series}

        def work(progress: Progress) -> list[Parcel]:
            with own_image(case) as image:
                parts = reviewed.by_series(replace(case, image=image), series)
                return list(filter(None, (reviewed.parcel_of(p, kinds, progress) for p in parts)))

        self._parcels = []
        self._contents.setText("")
        self.activity.start("Preparing", work, self._prepared)

    def _prepared(self, parcels: list[Parcel]) -> None:
        self._parcels = parcels
        texts = ("\n".join([sending.heading(privacy.info(p.info)), *p.lines()]) for p in parcels)
        self._contents.setText("\n\n".join(texts) or reviewed.NOTHING_REVIEWED)
        self._follow()

    def _send(self) -> None:
        assert self.chooser.chosen
        parcels, archive = self._parcels, self.chooser.chosen
        receipt = sending.receipt_for(parcels)

        def sent(_: None) -> None:
            if receipt.is_whole:
                self._link.stage.notify(f"{archive.name}: {receipt}")
                self.accept()
            else:
                self.activity.say(str(receipt), "danger")

        self.activity.ask(
            archive,
            "Sending",
            lambda client, progress: sending.send(client, parcels, receipt, progress),
            sent,
            cancelled=lambda: f"Cancelled. {receipt}",
            titled=True,
        )

    def _follow(self) -> None:
        archive, free = self.chooser.chosen, not self.activity.is_titled
        for widget in (self.chooser, *self.kinds.values()):
            widget.setEnabled(free)
        self.send_button.setEnabled(
            bool(free and archive and any(one.objects for one in self._parcels))
        )
        self.send_button.setText(
            f"Send to {archive.name}".replace("&", "&&") if archive else "Send"
        )
