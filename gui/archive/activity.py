"""One piece of background work in a dialog: its progress, its cancel and what came of it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QWidget,
)

from core.archive.client import Client
from core.archive.credentials import KeyringError, store_secret
from core.archive.errors import SignInError
from core.archive.saved import Archive
from core.archive.session import using
from core.errors import CapsightError
from core.progress import Progress
from gui.jobs import Job, Lane, Listener, Work
from gui.widgets import column, label, row, set_role

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink

UNKEPT = "{} The {} is held until Capsight closes."


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    """Return does not press it, unless it is made the default."""
    widget = QPushButton(text, autoDefault=False)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: action())
    return widget


class Activity(QWidget):
    changed = Signal()
    """Work has started or ended."""
    failed = Signal(str)

    def __init__(self, link: ArchiveLink) -> None:
        super().__init__()
        self._link, self._task = link, ""
        self._job: Job | None = None
        self.message = label(role="muted", wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._bar = QProgressBar(textVisible=False)
        self._bar.hide()
        self._bar.setFixedWidth(140)
        self.cancel_button = button("Cancel", self.cancel)
        self.cancel_button.hide()
        self.setLayout(layout := row(self.message, self._bar, self.cancel_button, spacing=10))
        layout.setStretchFactor(self.message, 1)
        self.setMinimumHeight(self.cancel_button.sizeHint().height())
        link.jobs.progressed.connect(self._follow)

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    @property
    def is_titled(self) -> bool:
        return bool(self._job and self._job.title)

    def say(self, text: str, role: str = "muted") -> None:
        self.message.setText(text)
        set_role(self.message, role)

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def start(
        self,
        task: str,
        work: Work,
        on_done: Listener,
        on_failed: Listener | None = None,
        cancelled: Callable[[], str] = lambda: "Cancelled.",
        titled: bool = False,
    ) -> None:
        """It takes the place of any that is running. If `titled`, the window's bar shows it too."""

        def ended(then: Listener, outcome: object) -> None:
            self._set_job(None)
            self.say("")
            then(outcome)

        self.cancel()
        self._task = task
        job = self._link.jobs.start(
            work,
            self,
            Lane.READ,
            title=task * titled,
            on_done=partial(ended, on_done),
            on_failed=partial(ended, on_failed or self.fail),
            on_cancelled=lambda: ended(lambda _: self.say(cancelled(), "warning"), None),
        )
        self._set_job(job)

    def ask(
        self,
        archive: Archive,
        task: str,
        work: Callable[[Client, Progress], object],
        on_done: Listener,
        remember: bool = False,
        **options: Any,
    ) -> None:
        """Work with an archive. If a secret is missing or wrong, the user is asked for it."""
        secret, link = self._link.secrets.get(archive, ""), self._link

        def connected(progress: Progress) -> object:
            def signed_in(client: Client) -> object:
                outcome = work(client, progress)
                try:
                    if remember:
                        store_secret(archive, secret)
                except KeyringError as error:
                    notice = UNKEPT.format(error, archive.secret_name)
                    link.jobs.post(partial(link.stage.notify, notice))
                return outcome

            return using(archive, secret, signed_in, progress)

        def again(typed: str, remember: bool) -> None:
            link.secrets[archive] = typed
            self.ask(archive, task, work, on_done, remember, **options)

        def failed(error: CapsightError) -> None:
            self.fail(error)
            if isinstance(error, SignInError):
                link.secrets.pop(archive, None)
                if self.isVisible():
                    SignInDialog(self, archive, str(error), again).open()

        self.start(task, connected, on_done, failed, **options)

    def fail(self, error: CapsightError) -> None:
        self.say(str(error), "danger")
        self.failed.emit(str(error))

    def _set_job(self, job: Job | None) -> None:
        self._job = job
        self._bar.setVisible(job is not None)
        self.cancel_button.setVisible(job is not None)
        self._follow()
        self.changed.emit()

    def _follow(self) -> None:
        if self._job:
            done, total = self._job.steps
            self.say(f"{self._task}: {done:,} of {total:,}" if total else f"{self._task}…")
            self._bar.setRange(0, total)
            self._bar.setValue(done)


class SignInDialog(QDialog):
    def __init__(
        self, parent: QWidget, archive: Archive, why: str, given: Callable[[str, bool], object]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Sign in")
        self.setFixedWidth(460)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.secret = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.secret.setAccessibleName(archive.secret_name)
        self.remember = QCheckBox("Keep it in the system keyring")
        self.remember.setChecked(True)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._given = given
        whose = f" of {archive.user}" * bool(archive.user)
        asked = label(f"The {archive.secret_name}{whose} at {archive.host}", "strong", wrap=True)
        parts = label(why, "warning", wrap=True), asked, self.secret, self.remember, buttons
        self.setLayout(column(*parts, margin=16, spacing=10))

    def accept(self) -> None:
        if self.secret.text():
            super().accept()
            self._given(self.secret.text(), self.remember.isChecked())
