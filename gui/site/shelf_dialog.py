"""Installing a site's weights, comparing them with the bundled ones, and choosing."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QPushButton, QWidget

from core.errors import CapsightError
from core.progress import Progress
from core.runtime.preload import before_torch
from core.runtime.shelf import Installed, Shelf, bundled_ids
from core.runtime.store import ModelStore
from gui.jobs import JobRunner, Lane
from gui.panels.model_card import card_html
from gui.panels.question import Question
from gui.panels.settings import Choice
from gui.panels.sheet import Sheet, element
from gui.site.comparison import comparison_html
from gui.widgets import label, resize_within_screen, row, set_role

HOW = "To add weights of your own, install the .json card that their training wrote."
DAMAGED = "These weights can no longer be read. Remove them, and install them again."
CHOSEN = "Open results are worked out again. Reviewed findings stay as they were reviewed."


class ShelfDialog(Sheet):
    def __init__(
        self,
        shelf: Shelf,
        offered: Iterable[str],
        jobs: JobRunner,
        changed: Callable[[], object],
        parent: QWidget,
    ) -> None:
        """Starts on a model that is `offered`. `changed` hears that the weights may be others."""
        super().__init__("Your site's models", "", parent)
        self._shelf, self._jobs, self._changed, self._bundled = shelf, jobs, changed, ModelStore()
        ids = bundled_ids()
        self._model_id = next(
            one for one in (*offered, *filter(shelf.installed, ids), *ids) if one in ids
        )
        self._shown: Installed | None = None
        self.model = Choice("Model", self._show_model)
        self.weights = Choice("Weights", self._show_weights)
        self.use, self.remove, self.add = (
            QPushButton(text, autoDefault=False) for text in ("&Use", "&Remove…", "&Install…")
        )
        self.use.clicked.connect(self._choose)
        self.remove.clicked.connect(self._ask_to_remove)
        self.add.clicked.connect(self._ask_for_card)
        self.status = label(HOW, "muted", wrap=True, quoting=True)
        bar = row(self.model, self.weights, self.use, self.remove, self.add)
        bar.setStretch(0, 3)
        bar.setStretch(1, 2)
        self.layout().insertLayout(0, bar)  # type: ignore[union-attr]
        self.layout().insertWidget(1, self.status)  # type: ignore[union-attr]
        resize_within_screen(self, 960, 690)
        self._show_model(self._model_id)

    def install(self, card_file: Path) -> None:
        def work(_: Progress) -> Installed:
            before_torch()
            return self._shelf.install(card_file)

        self._say("Checking the weights…")
        self._jobs.start(work, self, Lane.READ, on_done=self._installed, on_failed=self._failed)

    def _installed(self, one: Installed) -> None:
        self._model_id, in_use = one.model_id, self._shelf.chosen().get(one.model_id) == one.folder
        self._say("Installed." + " They are not in use until you choose Use." * (not in_use))
        self._follow(one)

    def _failed(self, error: CapsightError) -> None:
        self._say(str(error), "danger")

    def _say(self, text: str, role: str = "muted") -> None:
        self.status.setText(text)
        set_role(self.status, role)

    def _show_model(self, model_id: object) -> None:
        self._model_id = str(model_id)
        installed, chosen = self._shelf.installed(self._model_id), self._shelf.chosen().values()
        self._show(
            next((one for one in installed if one.folder in chosen), next(iter(installed), None))
        )

    def _show_weights(self, folder: object) -> None:
        installed = self._shelf.installed(self._model_id)
        self._show(next((one for one in installed if one.folder == folder), None))

    def _show(self, shown: Installed | None) -> None:
        self._shown, chosen = shown, self._shelf.chosen()
        titles: dict[object, str] = {
            one: f"{self._bundled.card(one).about.title} ({one}{', yours' * (one in chosen)})"
            for one in bundled_ids()
        }
        self.model.offer(titles, self._model_id)
        names: dict[object, str] = {None: "Bundled"}
        for one in self._shelf.installed(self._model_id):
            names[one.folder] = ", ".join(filter(None, ("Yours", one.day, one.folder.name)))
        in_use, folder = chosen.get(self._model_id), shown.folder if shown else None
        names[in_use] += " (in use)"
        self.weights.offer(names, folder)
        self.use.setEnabled(folder != in_use and not (shown and not shown.card))
        self.remove.setEnabled(shown is not None)
        bundled = self._bundled.card(self._model_id)
        if not shown:
            self.page.setHtml(card_html(self.page, bundled))
        elif shown.card:
            self.page.setHtml(comparison_html(self.page, shown.card, bundled))
        else:
            self.page.setHtml(element("p", DAMAGED))

    def _follow(self, shown: Installed | None) -> None:
        self._changed()
        self._show(shown)

    def _choose(self) -> None:
        shown = self._shown
        choose = partial(self._shelf.choose, self._model_id, shown.folder if shown else None)
        self._change(
            choose, f"{'Your' if shown else 'The bundled'} weights are in use. {CHOSEN}", shown
        )

    def _ask_to_remove(self) -> None:
        if shown := self._shown:
            text = (
                "Capsight's copy is deleted, and if it is in use the bundled weights take over. "
                "The files that you installed it from stay, and so do reviewed findings."
            )
            remove = partial(self._change, partial(self._shelf.remove, shown), "Removed.", None)
            Question(self, f"Remove the weights {shown.folder.name}?", text, "Remove", remove)

    def _change(self, change: Callable[[], object], told: str, shown: Installed | None) -> None:
        try:
            change()
        except CapsightError as error:
            self._failed(error)
        else:
            self._say(told)
        self._follow(shown)

    def _ask_for_card(self) -> None:
        dialog = QFileDialog(self, "Install a model: choose its card", "", "Model cards (*.json)")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(lambda text: self.install(Path(text)))
        dialog.open()
