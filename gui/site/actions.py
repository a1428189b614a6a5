"""The window's two ways to a site's own models. Their dialogs load on first use."""

from collections.abc import Sequence
from contextlib import closing
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QObject

from core.images.volume import Volume
from core.progress import Progress
from gui.jobs import Lane
from gui.keys import Binding
from gui.models import Models
from gui.preferences import Preferences
from gui.reading import Reading
from gui.stage import Stage

if TYPE_CHECKING:
    from core.training.cases.pseudonyms import Identity
    from core.training.cases.study import Study
    from gui.site.cases_dialog import CasesDialog
    from gui.site.shelf_dialog import ShelfDialog

NOTHING = "This study has no reviewed finding that a model could learn from."


class SiteActions(QObject):
    def __init__(self, stage: Stage, models: Models, preferences: Preferences) -> None:
        super().__init__(stage)
        self._stage, self._models, self._preferences = stage, models, preferences

    def bindings(self) -> Sequence[Binding]:
        return (
            Binding(("Ctrl+Shift+T",), "Export training cases…", self.ask_cases),
            Binding((), "Your site's models…", self.show_models),
        )

    def show_models(self) -> ShelfDialog:
        from core.runtime.shelf import Shelf
        from gui.site.shelf_dialog import ShelfDialog

        if Shelf().chosen() != self._models.runtime.models.homes:  # Chosen in another window.
            self._follow_choice()
        stage, follow = self._stage, self._follow_choice
        dialog = ShelfDialog(Shelf(), stage.host.offered(), stage.jobs, follow, stage.window())
        dialog.open()
        return dialog

    def ask_cases(self) -> CasesDialog | None:
        from core.training.cases.study import Study
        from gui.site.cases_dialog import CasesDialog

        stage, reading, studies = self._stage, self._stage.reading, []
        for review in reading.review.reviews if reading else ():
            if reading and (series := reading.casting.opened.get(review.info.key)):
                study = Study(series.info, series.image, review.work)
                studies += [study] * bool(study.specimens or study.identity)
        if not (reading and studies):
            stage.notify(NOTHING)
            return None
        image, folder = (
            reading.casting.opened[reading.info.key].image,
            self._preferences.cases_folder,
        )
        export = partial(self._export, reading, studies)
        dialog = CasesDialog(studies, image, stage.jobs, folder, export, stage.window())
        reading.destroyed.connect(dialog.reject)
        dialog.open()
        return dialog

    def _follow_choice(self) -> None:
        self._models.reload()
        if reading := self._stage.reading:
            reading.casting.reconsider()

    def _export(self, reading: Reading, studies: list[Study], folder: Path, patient: str) -> None:
        self._preferences.set_cases_folder(str(folder))
        for study in studies:
            self._start(reading, study, folder, patient)

    def _start(self, reading: Reading, study: Study, folder: Path, patient: str) -> None:
        from core.training.cases.folder import Outcome, export
        from core.training.cases.pseudonyms import Pseudonyms
        from core.training.cases.specimen import Source

        series, opened = self._stage.host.series_of(study.info.key), reading.casting.opened
        offer = (reading.offers or {}).get("petct")
        partner = offer.terms.cast.get("ct") if offer else None
        ct = copy(opened[partner.key].image) if partner else None
        # The window closes a slide or video when the reader moves on, so an export opens its own.
        shown = opened[study.info.key].image
        volume = copy(shown) if isinstance(shown, Volume) else None
        labelled, earlier = study.labelled(), study.identity

        def work(progress: Progress) -> tuple[Identity, Outcome]:
            pseudonyms = Pseudonyms()
            identity = pseudonyms.identity(series, earlier, patient, self._models.runtime.models)
            with closing(volume or series.open()) as image:
                source = Source(image, ct, labelled)
                return identity, export(folder, source, identity, pseudonyms, progress)

        def done(exported: tuple[Identity, Outcome]) -> None:
            study.keep_identity(exported[0])
            self._stage.notify(f"Training cases saved in {folder.name}. {exported[1]}")

        owner = QCoreApplication.instance()
        assert owner
        self._stage.jobs.start(work, owner, Lane.READ, title="Saving: training cases", on_done=done)
