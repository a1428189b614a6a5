"""The window's worklist: opening it, going from study to study, and the bar that says where.

Little is imported until results are opened, so that the first image does not wait for it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QFrame

from core.errors import CapsightError
from core.progress import Progress
from gui.jobs import Lane
from gui.keys import Binding
from gui.library import Library
from gui.models import Models
from gui.saving import Saving
from gui.stage import Stage
from gui.widgets import ElidedLabel, row, tool_button

if TYPE_CHECKING:
    from core.cohort.worklist import Row, Worklist
    from gui.worklist.page import Page
    from gui.worklist.rows import Words
    from gui.worklist.visit import Visit

UNFINISHED = (
    "The run in this folder is under way or was interrupted. The command that began it finishes it."
)


class WorklistBar(QFrame):
    withdrawn = Signal(str)
    """This notice was about a study that has been left."""
    file_chosen = Signal(Path)

    def __init__(self, stage: Stage, library: Library, models: Models, saving: Saving) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self.page: Page | None = None
        self._stage, self._library, self._models, self._saving = stage, library, models, saving
        self._worklist: Worklist | None = None
        self._visit: Visit | None = None
        self._visited: list[Row] = []
        self._own_models: Models | None = None
        self._where = ElidedLabel(role="muted")
        self._earlier = tool_button("Previous", partial(self.step, -1), tip="Study (Ctrl+PgUp)")
        self._later = tool_button("Next study", partial(self.step, 1), tip="Ctrl+PgDown")
        back = tool_button("Worklist", self.show_list, tip="Ctrl+L", role="link")
        layout = row(back, self._where, self._earlier, self._later, margin=2)
        layout.setStretchFactor(self._where, 1)
        self.setLayout(layout)
        self.hide()
        stage.currentChanged.connect(self._follow)

    @property
    def is_listing(self) -> bool:
        return self._stage.currentWidget() is self.page

    def bindings(self) -> Sequence[Binding]:
        return (
            Binding(("Ctrl+L",), "Back to the worklist", self.show_list),
            Binding(("Ctrl+PgDown",), "Next study of the worklist", partial(self.step, 1)),
            Binding(("Ctrl+PgUp",), "Previous study of the worklist", partial(self.step, -1)),
        )

    def ask(self) -> None:
        title, kinds = "Open a run's findings.json", "Results (*.json)"
        if name := QFileDialog.getOpenFileName(self.window(), title, filter=kinds)[0]:
            self.file_chosen.emit(Path(name))

    def open(self, file: Path, otherwise: Callable[[], object] | None = None) -> None:
        """`otherwise` is called in the place of a message, if the file cannot be read."""

        def fail(error: CapsightError) -> None:
            if otherwise:
                otherwise()
            else:
                self._stage.fail("The results cannot be opened", str(error))

        self.close_list()
        self._stage.say("", "Reading the results…")
        self._stage.jobs.start(
            partial(self._read, file),
            self,
            Lane.READ,
            on_done=self._present,
            on_failed=fail,
        )

    def close_list(self) -> None:
        self._stage.jobs.cancel_owned(self)
        self.leave()
        self._worklist, self._own_models, self._visited = None, None, []
        if self.page:
            self.page.load(None)
        self._follow()

    def leave(self) -> None:
        """Another study is being opened."""
        if visit := self._visit:
            self._visit = None
            visit.end()
            for text in visit.notices:
                self.withdrawn.emit(text)
        if not self._worklist:
            self._stage.jobs.cancel_owned(self)
        self._follow()

    def show_list(self) -> None:
        if not (self._worklist and self.page) or self.is_listing:
            return
        self._clear_stage()
        self._stage.setCurrentWidget(self.page)
        self._stage.changed.emit()
        self.page.setFocus()
        visited, self._visited = self._visited, []
        if visited:
            self._stage.jobs.start(partial(self._recount, visited), self, on_done=self._counted)

    def visit(self, chosen: Row) -> None:
        from gui.worklist.visit import Visit

        assert self._worklist and self.page
        self._clear_stage()
        self.page.select(chosen)
        self._visited.append(chosen)
        parts = self._stage, self._library, self._saving
        self._visit = Visit(chosen, self._worklist, *parts, self._models_for)
        self._follow()

    def step(self, direction: int) -> None:
        """In the order shown. Other models' rows for the series on screen are passed over."""
        if self.page and self._worklist and (chosen := self._neighbour(direction)):
            self.visit(chosen)

    def _neighbour(self, direction: int) -> Row | None:
        from gui.worklist.visit import is_same_series

        assert self.page
        shown, current = self.page.rows.shown, self.page.selected
        if not (current and self._visit):
            return current
        at = self.page.table.currentIndex().row()
        ahead = shown[at + 1 :] if direction > 0 else reversed(shown[:at])
        return next((one for one in ahead if not is_same_series(one, current)), None)

    def _clear_stage(self) -> None:
        """With no other study open, a series has the partners that it had in the run."""
        self.leave()
        self._stage.welcome()
        self._library.clear()

    def _read(self, file: Path, _: Progress) -> Worklist:
        from core.cohort.worklist import decisions, read_worklist
        from gui.worklist import page  # noqa: F401 (importing it would stall the window)

        if not file.exists():
            raise CapsightError(UNFINISHED)
        worklist = read_worklist(file)
        for each, decided in decisions(worklist.rows, self._saving.store).items():
            each.decided = decided
        return worklist

    def _present(self, worklist: Worklist) -> None:
        from gui.worklist.page import Page

        if not self.page:
            self.page = Page()
            self.page.chosen.connect(self.visit)
            self._stage.addWidget(self.page)
        self._worklist = worklist
        self.page.load(worklist)
        self.show_list()
        self._stage.jobs.start(partial(_get_ready, worklist.rows, self.page.rows.words), self)

    def _recount(self, visited: Sequence[Row], _: Progress) -> Mapping[Row, int]:
        from core.cohort.worklist import decisions

        rows, sources = self._worklist.rows if self._worklist else (), set[str]()
        for each in visited:
            sources.update(each.sources)
        related = (one for one in rows if not sources.isdisjoint(one.sources))
        return decisions(related, self._saving.store)

    def _counted(self, counts: Mapping[Row, int]) -> None:
        for each, decided in counts.items():
            each.decided = decided
        if self.page and self.is_listing:
            self.page.arrange()

    def _models_for(self, chosen: Row) -> Models | None:
        from core.cohort.revisit import gave
        from gui.worklist.visit import own_models

        if gave(chosen, self._models.runtime.models):
            return self._models
        if self._worklist and not self._own_models:
            self._own_models = own_models(self._worklist, self._models)
        own = self._own_models
        return own if own and gave(chosen, own.runtime.models) else None

    def _follow(self) -> None:
        self.setVisible(bool(self._worklist) and not self.is_listing)
        page, visit = self.page, self._visit
        for part in (self._where, self._earlier, self._later):
            part.setVisible(bool(visit))
        if page and visit:
            from gui.worklist.rows import status

            place = f"{page.table.currentIndex().row() + 1:,} of {len(page.rows.shown):,}"
            is_ok = visit.row.status == "ok"
            listed = visit.row.verdict if is_ok else status(visit.row)
            flag = " (experimental)" * (visit.row.evidence == "experimental")
            self._where.setText(f"{place} · listed as: {listed}{flag}")
            self._earlier.setEnabled(self._neighbour(-1) is not None)
            self._later.setEnabled(self._neighbour(1) is not None)


def _get_ready(rows: Sequence[Row], words: Words, progress: Progress) -> None:
    """For the first search and the first study, while the list is being looked at."""
    from gui.worklist import visit  # noqa: F401

    for each in rows:
        progress.check()
        words[each]
