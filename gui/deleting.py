"""Deleting the saved work of the study on screen."""

from functools import partial

from core.readers.series import Kind, Series
from gui.jobs import Lane
from gui.library import Library
from gui.panels.identity import patient_name, study_of
from gui.panels.question import Question
from gui.saving import Saving
from gui.stage import Stage


def ask_to_delete_work(stage: Stage, library: Library, saving: Saving) -> None:
    if not (shown := stage.series):
        return
    study = [
        series
        for series in library.series.values()
        if study_of(series.info) == study_of(shown.info) and series.info.kind is not Kind.OTHER
    ]
    text = (
        f"{patient_name(shown.info)}: everything that you measured, marked, corrected or decided "
        f"is deleted for good, on the {len(study)} series of this study in the browser. "
        "The images are not touched."
    )
    delete = partial(_delete, stage, saving, study, shown)
    Question(stage.window(), "Delete this study's saved work?", text, "Delete", delete)


def _delete(stage: Stage, saving: Saving, study: list[Series], shown: Series) -> None:
    stage.say("", "Deleting the saved work…")
    stage.jobs.start(
        lambda _: saving.delete(study),
        stage,
        Lane.READ,
        on_done=lambda _: stage.open(shown),
        on_failed=lambda error: stage.fail("The work was not deleted", str(error)),
    )
