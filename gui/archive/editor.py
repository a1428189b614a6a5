"""Describing an archive, and testing the description."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QFileDialog, QFormLayout, QLineEdit, QWidget

from core.archive.credentials import KeyringError, replace_archive, store_secret
from core.archive.saved import OWN_TITLE, Archive
from core.archive.session import cancellably, using
from core.errors import CapsightError
from core.progress import Progress
from gui.archive.activity import UNKEPT, Activity, button
from gui.panels.question import Question
from gui.widgets import STRETCH, column, label, row

if TYPE_CHECKING:
    from gui.archive.link import ArchiveLink

PROTOCOLS = {"https": "DICOMweb", "dicom-tls": "DICOM over TLS", "dicom": "DICOM, not encrypted"}
SIGN_INS = {"": "None", "password": "User and password", "token": "Bearer token"}
_TEXTS = {
    "name": "&Name",
    "address": "&Address",
    "ae_title": "Its AE &title",
    "own_ae_title": "Capsight's A&E title",
    "user": "&User",
    "secret": "Pass&word or token",
    "ca_file": "&CA file",
    "client_certificate": "C&lient certificate",
    "client_key": "Client &key",
}
_FILE_HINTS = {
    "ca_file": "Only if the hospital has its own authority",
    "client_certificate": "Only if the archive asks for one",
    "client_key": "Only if it is a file of its own",
}


class EditorDialog(QDialog):
    saved = Signal(str)
    """With its name; empty if it was removed."""

    def __init__(self, parent: QWidget, link: ArchiveLink, old: Archive | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Archive settings" if old else "Add an archive")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._link, self._old = link, old
        self.fields = {name: QLineEdit(getattr(old, name, "")) for name in _TEXTS}
        self.protocol, self.sign_in = _choice(PROTOCOLS), _choice(SIGN_INS)
        self.fields["own_ae_title"].setText(old.own_ae_title if old else OWN_TITLE)
        self.fields["secret"].setEchoMode(QLineEdit.EchoMode.Password)
        self.fields["secret"].setPlaceholderText("Kept in the system keyring")
        if old:
            self.protocol.setCurrentIndex(max(self.protocol.findData(old.scheme), 0))
            self.sign_in.setCurrentIndex(self.sign_in.findData(old.secret_name))
            self.fields["address"].setText(
                old.address if old.is_web else old.address.split("//")[1]
            )
        self._form = QFormLayout()
        self._titles: dict[str, QWidget] = {}
        for name, text in _TEXTS.items():
            if name == "address":
                self._add_row("protocol", "&Protocol", self.protocol)
            elif name == "user":
                self._add_row("sign_in", "&Sign-in", self.sign_in)
            self._add_row(name, text, self.fields[name])
        self.activity = Activity(link)
        self.test_button = button("Test connection", self._test)
        self.remove_button = button("Remove…", self._ask_to_remove)
        self.save_button = button("Save", self._save, "primary")
        ends = self.test_button, self.remove_button, STRETCH, button("Cancel", self.reject)
        buttons = row(*ends, self.save_button)
        self.setLayout(column(self._form, STRETCH, self.activity, buttons, margin=16, spacing=10))
        self.save_button.setDefault(True)
        self.remove_button.setVisible(old is not None)
        for choice in (self.protocol, self.sign_in):
            choice.currentIndexChanged.connect(self._follow_choices)
        self._follow_choices()
        self.resize(600, 470)

    def _add_row(self, name: str, text: str, field: QWidget) -> None:
        title = self._titles[name] = label(text)
        title.setBuddy(field)
        if name in _FILE_HINTS:
            self.fields[name].setPlaceholderText(_FILE_HINTS[name])
            self._form.addRow(title, row(field, button("Choose…", partial(self._browse, name))))
        else:
            self._form.addRow(title, field)

    def _applying(self) -> set[str]:
        """The fields that the protocol and the way of signing in call for."""
        scheme, sign_in = self.protocol.currentData(), self.sign_in.currentData()
        names = {"name", "protocol", "address", *(_FILE_HINTS if scheme != "dicom" else ())}
        if scheme != "https":
            return names | {"ae_title", "own_ae_title"}
        return {*names, "sign_in", *["secret"] * bool(sign_in), *["user"] * (sign_in == "password")}

    def _follow_choices(self) -> None:
        applying = self._applying()
        for name, title in self._titles.items():
            self._form.setRowVisible(title, name in applying)
        hint = "https://pacs.example.org/dicom-web" if "sign_in" in applying else "host:port"
        self.fields["address"].setPlaceholderText(hint)

    def _described(self) -> tuple[Archive, str] | None:
        """With its secret, if one was typed. `None`, and the reason on show, if it is faulty."""
        applying, scheme = self._applying(), self.protocol.currentData()
        texts = {name: one.text() for name, one in self.fields.items() if name in applying}
        secret, texts = texts.pop("secret", ""), {k: text.strip() for k, text in texts.items()}
        texts |= {k: str(Path(texts[k]).absolute()) for k in _FILE_HINTS if texts.get(k)}
        if "://" not in texts["address"]:
            texts["address"] = f"{scheme}://{texts['address']}"
        try:
            typed = texts["address"].partition("://")[0].lower()
            if typed not in (scheme, scheme.replace("https", "http")):
                raise CapsightError("The address is of another protocol than the one chosen.")
            if texts.get("user") == "":
                raise CapsightError("A password needs a user.")
            return Archive(**texts, token="secret" in applying and "user" not in applying), secret
        except CapsightError as error:
            self.activity.fail(error)
            return None

    def _test(self) -> None:
        if described := self._described():
            archive, secret = described
            secret = secret or self._link.secrets.get(archive, "")
            test = partial(using, archive, secret, lambda client: client.test())
            self.activity.start("Testing", test, partial(self.activity.say, role=""))

    def _save(self) -> None:
        if described := self._described():
            self._replace(*described)

    def _ask_to_remove(self) -> None:
        text = "Its settings and its stored password or token are deleted. Retrieved studies stay."
        Question(self, "Remove this archive?", text, "Remove", lambda: self._replace(None, ""))

    def _replace(self, new: Archive | None, secret: str) -> None:
        old, link = self._old, self._link

        def write() -> str:
            replace_archive(old, new)
            try:
                if new and secret:
                    store_secret(new, secret)
            except KeyringError as error:
                return UNKEPT.format(error, new and new.secret_name)
            return ""

        def done(notice: str) -> None:
            if old and old != new:
                link.secrets.pop(old, None)
            if new and secret:
                link.secrets[new] = secret
            if notice:
                link.stage.notify(notice)
            self.saved.emit(new.name if new else "")
            self.accept()

        def work(progress: Progress) -> str:
            return cancellably(write, progress)

        self.activity.start("Saving", work, done)

    def _browse(self, name: str) -> None:
        dialog = QFileDialog(self, _TEXTS[name].replace("&", ""))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(self.fields[name].setText)
        dialog.open()


def _choice(options: dict[str, str]) -> QComboBox:
    box = QComboBox()
    for value, text in options.items():
        box.addItem(text, value)
    return box
