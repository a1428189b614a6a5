"""The bottom bar: work in progress, each with its cancel, the saving and the device."""

from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from gui.jobs import Job, JobRunner
from gui.models import Models
from gui.widgets import STRETCH, ElidedLabel, label, row, set_role, tool_button

MOST_SHOWN = 3


class JobChip(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._job: Job | None = None
        self.title = ElidedLabel(role="muted", quoting=True)
        self.title.setMaximumWidth(260)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(110)
        self.cancel_button = tool_button("Cancel", self._cancel, role="link")
        self.setLayout(row(self.title, self.bar, self.cancel_button))

    def follow(self, job: Job | None) -> None:
        self._job = job
        self.setVisible(job is not None)
        if job:
            done, total = job.steps
            self.title.setText(job.title)
            self.bar.setMaximum(1000 if total else 0)
            self.bar.setValue(1000 * done // max(total, 1))

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()
            self.follow(None)


class JobBar(QFrame):
    def __init__(self, jobs: JobRunner, models: Models) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self.setFixedHeight(28)
        self._jobs, self._models = jobs, models
        self.chips = [JobChip() for _ in range(MOST_SHOWN)]
        self.device = label(role="muted")
        self.saving = label()
        badge = label("RESEARCH USE ONLY", "badge")
        badge.setFixedHeight(20)
        layout = row(*self.chips, STRETCH, self.saving, self.device, badge, spacing=18)
        layout.setContentsMargins(10, 0, 6, 0)
        self.setLayout(layout)
        jobs.progressed.connect(self.refresh)
        self.refresh()

    def show_saving(self, text: str, role: str) -> None:
        self.saving.setText(text)
        set_role(self.saving, role)

    def refresh(self) -> None:
        titled = iter(self._jobs.titled)
        for chip in self.chips:
            chip.follow(next(titled, None))
        self.device.setText(f"Device: {self._models.device or 'no model loaded'}")
