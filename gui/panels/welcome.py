"""What stands in the workspace's place: the welcome, or the reason why no image shows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QLabel, QPushButton, QWidget

from gui import privacy, theme
from gui.keys import Binding
from gui.widgets import STRETCH, column, label, row, tool_button

MOST_MESSAGE_CHARACTERS = 1500


def _centred(*labels: QLabel) -> tuple[QLabel, ...]:
    for each in labels:
        each.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return labels


class Message(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.text = _centred(
            label(role="title", wrap=True, quoting=True), label(wrap=True, quoting=True)
        )
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setLayout(column(STRETCH, self.title, self.text, STRETCH, margin=48, spacing=12))

    def say(self, title: str, text: str) -> None:
        self.title.setText(title)
        self.text.setText(text[:MOST_MESSAGE_CHARACTERS])


class Welcome(QWidget):
    chosen = Signal(Path)
    """A recent path."""

    def __init__(self) -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        logo = label()
        logo.setPixmap(theme.icon("capsight").pixmap(72, 72))
        words = _centred(
            logo,
            label("Drop a study here", "title"),
            label(
                "A DICOM folder, disc or ZIP, a NIfTI volume, a slide, or a capsule video or its "
                "frames.\nYour files are never changed, and nothing leaves this computer unless "
                "you send it.",
                "muted",
                wrap=True,
            ),
        )
        self._sources = row(margin=12, spacing=10)
        self.recent = QWidget()
        self._recent_slot: QBoxLayout = row(STRETCH, self.recent, STRETCH)
        sources = row(STRETCH, self._sources, STRETCH)
        self.setLayout(column(STRETCH, *words, sources, self._recent_slot, STRETCH, spacing=10))

    def offer(self, sources: Sequence[Binding]) -> None:
        """A button for each, of which the first stands out."""
        for source in sources:
            button = QPushButton(source.label, autoDefault=True)  # or Return would not press it
            button.setProperty("role", "" if self.buttons else "primary")
            button.clicked.connect(lambda _=False, act=source.action: act())
            self.buttons[source.label] = button
            self._sources.addWidget(button)
        self.setFocusProxy(self.buttons[sources[0].label])

    def list_recent(self, paths: Sequence[Path]) -> None:
        links = [
            tool_button(
                recent_title(path, self),
                partial(self.chosen.emit, path),
                tip=str(privacy.path(path)),
                role="link",
            )
            for path in paths
        ]
        old, self.recent = self.recent, QWidget()
        heading = [label(" RECENT", "heading")] if links else []
        self.recent.setLayout(column(*heading, *links, spacing=0))
        self._recent_slot.replaceWidget(old, self.recent)
        old.hide()
        old.deleteLater()


def recent_title(path: Path, widget: QWidget) -> str:
    shown = str(privacy.path(path))
    return widget.fontMetrics().elidedText(shown, Qt.TextElideMode.ElideLeft, 460)
