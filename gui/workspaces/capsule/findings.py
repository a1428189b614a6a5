"""The ranked findings, and the controls that act on the selected one."""

from functools import partial

import numpy as np
from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from core.analyses.wording import percent
from core.review.capsule import Saurin
from core.review.case import State
from gui import privacy, theme, wording
from gui.buttons import toggle_button
from gui.pictures import draw_line
from gui.widgets import STRETCH, CommentEdit, ElidedLabel, column, label, row, tool_button
from gui.workspaces.capsule.cells import Cells
from gui.workspaces.capsule.study import Study
from gui.workspaces.capsule.thumbnails import Thumbnails

POTENTIALS = {Saurin.P0: "no", Saurin.P1: "uncertain", Saurin.P2: "high"}


class FindingRows(Cells):
    def __init__(self, study: Study, thumbnails: Thumbnails) -> None:
        super().__init__("Findings")
        self._study, self._thumbnails = study, thumbnails
        self._ids: list[str] = []
        self._revealed: str | None = None
        thumbnails.arrived.connect(self.redraw)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def fill(self) -> None:
        study = self._study
        self._ids = list(study.findings)
        whole = study.track and not np.isnan(study.track.scores).any()
        self.when_empty = f"No frame is flagged{'.' if whole else ' among those analysed.'}"
        self.when_empty = self.when_empty if study.track else "No frame has been analysed."
        self.set_count(len(self._ids))
        if study.selected_id in self._ids and study.selected_id != self._revealed:
            self.reveal(self._ids.index(study.selected_id))
        self._revealed = study.selected_id

    def choose(self, index: int) -> None:
        self._study.select(self._ids[index])

    def draw_cell(self, painter: QPainter, rect: QRect, index: int) -> None:
        study, side = self._study, rect.height()
        mark = study.findings[self._ids[index]]
        if self._ids[index] == study.selected_id:
            painter.fillRect(rect, theme.SELECTION)
        painter.setOpacity(0.5 if mark.decision is State.REJECTED else 1)
        self._thumbnails.draw(painter, QRect(2, rect.top() + 2, side - 4, side - 4), mark.key_frame)
        first, second, third = (
            QRect(side + 4, rect.top() + top, rect.width() - side - 8, 17) for top in (2, 19, 34)
        )
        if mark.probability is not None:
            score = percent(mark.probability)
            first = draw_line(painter, first, score, theme.FINDING, bold=True, right=True)
        draw_line(painter, first, wording.sentence(mark.label))
        verdict = [mark.grade or "", "" if mark.decision is State.PROPOSED else mark.decision]
        colour = theme.ACCEPTED if mark.decision.is_confirmed else theme.TEXT
        text = " ".join(filter(None, verdict))
        second = draw_line(painter, second, text, colour, small=True, right=True)
        draw_line(
            painter, second, wording.frame_range(mark.first, mark.last), theme.MUTED, small=True
        )
        experimental = bool(mark.origin and mark.origin.evidence == "experimental")
        notes = [*study.when_and_where(mark.key_frame), *["experimental"] * experimental]
        if len({one.weights_sha256 for one in (mark.origin, study.origin) if one}) > 1:
            notes.append("other weights")
        text = " · ".join(filter(None, [*notes, privacy.text(mark.comment)]))
        draw_line(painter, third, text, theme.MUTED, small=True)


class FindingsPage(QWidget):
    def __init__(self, study: Study, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._study = study
        self.rows = FindingRows(study, thumbnails)
        self.tally = label(role="muted")
        self.decisions = {
            decision: toggle_button(
                text, partial(self._decide, decision), f"{text}, and go on ({text[0]})"
            )
            for decision, text in ((State.ACCEPTED, "Accept"), (State.REJECTED, "Reject"))
        }
        for button in self.decisions.values():
            button.setProperty("role", "outlined")
        self.grades = {
            grade: toggle_button(
                grade,
                partial(self._grade, grade),
                f"Saurin {grade}: {potential} potential for bleeding ({grade[1]})",
            )
            for grade, potential in POTENTIALS.items()
        }
        self._delete = tool_button("Delete", study.delete_own, tip="Delete your finding (Del)")
        self.comment = CommentEdit("Comment (C)")
        self.comment.textEdited.connect(study.comment)
        own = tool_button(
            "Mark frame", study.mark_own, tip="Add a finding of your own here (F)", role="link"
        )
        verdicts = row(*self.decisions.values(), self._delete, STRETCH, spacing=2)
        verdicts.addLayout(row(*self.grades.values(), spacing=2))
        self._editing = [
            tool_button(text, action, tip=tip, role="link")
            for text, action, tip in (
                ("Starts here", partial(study.bound, start=True), "Make this its first frame (I)"),
                ("Ends here", partial(study.bound, start=False), "Make this its last frame (O)"),
                (
                    "Key image",
                    study.illustrate,
                    "Keep this frame for the report, or drop it (Ctrl+K)",
                ),
            )
        ]
        self.key_frames = ElidedLabel(role="muted")
        editing = row(*self._editing, self.key_frames, spacing=2)
        editing.setStretchFactor(self.key_frames, 1)
        layout = column(
            row(self.tally, STRETCH, own), self.rows, verdicts, editing, self.comment, spacing=4
        )
        layout.setStretchFactor(self.rows, 1)
        self.setLayout(layout)
        study.changed.connect(self._fill)
        self._fill()

    def start_comment(self) -> None:
        self._study.player.pause()
        self.comment.setFocus()

    def _decide(self, decision: State) -> None:
        mark = self._study.selected
        if mark and mark.decision is mark.decided(decision).decision:
            self._study.reopen()
        else:
            self._study.decide(decision)
        self._fill()

    def _grade(self, grade: Saurin) -> None:
        self._study.grade(grade)
        self._fill()

    def _fill(self) -> None:
        findings, mark = self._study.findings, self._study.selected
        self.rows.fill()
        waiting = sum(one.decision is State.PROPOSED for one in findings.values())
        tally = f"{waiting:,} of {len(findings):,} to decide" if waiting else "All decided"
        self.tally.setText(tally if findings else "")
        own = bool(mark and not mark.origin)
        self._delete.setVisible(own)
        for decision, button in self.decisions.items():
            button.setVisible(not own)
            button.setEnabled(bool(mark))
            button.setChecked(bool(mark and mark.decision is mark.decided(decision).decision))
        for grade, button in self.grades.items():
            button.setEnabled(bool(mark))
            button.setChecked(bool(mark and mark.grade is grade))
        for control in (*self._editing, self.comment):
            control.setEnabled(bool(mark))
        views = mark.key_images if mark else ()
        self.key_frames.setText(", ".join(f"{view.frame:,}" for view in views))
        if self.comment.text() != (comment := mark.comment if mark else ""):
            self.comment.setText(comment)
