"""The capsule workspace: a player above a timeline, and the findings beside them."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QStackedWidget

from core.analyses.findings import Finding, Result
from core.analyses.overlays import Heatmap, ScoreTrack
from core.images.frames import FrameSequence
from core.readers.series import OpenSeries
from core.review.capsule import MARKS, CapsuleReview, Saurin
from core.review.case import KeyImage, State
from core.review.transit import Organ
from core.review.triage import GALLERY_FRAMES
from gui import wording
from gui.keys import Binding
from gui.widgets import STRETCH, column, frame, row
from gui.workspaces.base import Host, Workspace
from gui.workspaces.capsule.bars import ToolBar, TransportBar
from gui.workspaces.capsule.gallery import Gallery
from gui.workspaces.capsule.panel import CapsulePanel
from gui.workspaces.capsule.player import Player
from gui.workspaces.capsule.study import Study
from gui.workspaces.capsule.thumbnails import Thumbnails
from gui.workspaces.capsule.timeline import Timeline, TimelineKey
from gui.workspaces.capsule.transit import landmark_key
from gui.workspaces.capsule.view import FrameView
from gui.workspaces.heat import HeatControl, overlays_of

WHEEL_NOTCH = 120
LEAP_FRAMES = 100
SAVE_PROGRESS_MS = 500
FILL_PERCENT = 10
"""Faint, since blood is judged by its colour; the outline says where it is."""
ACCEPT, REJECT = "Accept the finding and go to the next", "Reject the finding and go to the next"


class CapsuleWorkspace(Workspace):
    panel: CapsulePanel
    lists_findings = True

    def __init__(self, host: Host, series: OpenSeries) -> None:
        super().__init__(host, series)
        assert isinstance(series.image, FrameSequence)
        review = CapsuleReview(self.work, series.image)
        self.player = player = Player(series.image, host.jobs, self)
        self.study = study = Study(review, player, host, self)
        thumbnails = Thumbnails(series.image, host.jobs, self)
        self.heat_control = HeatControl()
        self.heat_control.slider.setValue(FILL_PERCENT)
        self.view = FrameView(study, self.heat_control)
        self.gallery = Gallery(study, thumbnails)
        self.timeline = Timeline(study)
        self.key = TimelineKey(study)
        self.panel = CapsulePanel(study, thumbnails)
        self.tools = ToolBar(study, partial(host.view_as_slide, True))
        self.transport = TransportBar(study, self._step)
        self._screens = QStackedWidget()
        self._wheel_rest = 0
        self._progress_due = QTimer(self, interval=SAVE_PROGRESS_MS, singleShot=True)
        self._lay_out()

        player.moved.connect(self._moved)
        player.seen.connect(self._seen)
        player.playing_changed.connect(self._playing_changed)
        study.changed.connect(self._redraw)
        self.tools.page_size_chosen.connect(self._turn_page_size)
        self.tools.top.clicked.connect(self._show_screen)
        self.tools.magnifier.clicked.connect(self._magnify)
        study.visited.connect(self._leave_gallery)
        self.view.opened.connect(self._open_alone)
        self.heat_control.slider.valueChanged.connect(self._redraw)
        self._progress_due.timeout.connect(self._save_progress)
        if review.left_at:
            player.stop_at(review.left_at)
        else:
            player.play()

    def image_grew(self, complete: bool) -> None:
        for action in self.actions():
            if action.text() in (ACCEPT, REJECT):
                action.setAutoRepeat(False)  # A key held down would decide findings unseen.

    def show_results(self, results: Sequence[Result]) -> None:
        self.view.heatmaps = [heatmap for _, heatmap in overlays_of(results, Heatmap)]
        self.heat_control.describe(self.view.heatmaps)
        result, track = next(iter(overlays_of(results, ScoreTrack)), (None, None))
        self.study.take(result, track)
        # Findings that come from no score track have only the window's list to appear in.
        others = [one for one in self.host.results() if not result or one.model != result.model]
        self.lists_findings = not any(one.findings for one in others)
        self.view.update()

    def step_finding(self, rows: int) -> None:
        self._on_findings(self.study.step, rows)

    def selected_finding(self) -> str | None:
        return self.study.selected_id

    def decide_finding(self, state: State) -> None:
        self._on_findings(self.study.decide, state)

    def comment_on_finding(self) -> None:
        self._on_findings(self.panel.findings.start_comment)

    def illustrate_finding(self) -> None:
        self._on_findings(self.study.illustrate)

    def count_findings(self, model_id: str) -> int | None:
        origin, marks = self.study.origin, self.study.findings.values()
        return (
            sum(bool(one.origin) for one in marks) if origin and origin.model == model_id else None
        )

    def key_image(self) -> KeyImage | None:
        return None if self.study.frame is None else KeyImage(self.study.frame)

    def show_key_image(self, view: KeyImage) -> None:
        self.study.visit(view.frame)

    def work_changed(self) -> None:
        marks = [edit.id for edit in self.work.history.replayed if edit.kind is MARKS]
        if marks:
            self.panel.turn_to(self.panel.findings)
        self.study.reload(marks)

    def go_to(self, finding: Finding) -> None:
        if finding.key_frame is not None:
            self.study.visit(finding.key_frame)
        elif finding.frames:
            self.study.visit(finding.frames[0])

    def is_idle(self) -> bool:
        return self.player.arrived or (self.player.playing and bool(self.player.page))

    def bindings(self) -> Sequence[Binding]:
        player, study, on_findings = self.player, self.study, self._on_findings
        return (
            Binding(("Space",), "Play or pause", player.toggle),
            Binding(("B", "Shift+Space"), "Play backwards", partial(player.toggle, -1)),
            Binding(("Right", "Down"), "Next frame", partial(self._step, 1)),
            Binding(("Left", "Up"), "Previous frame", partial(self._step, -1)),
            Binding(("PgDown",), f"{LEAP_FRAMES} frames on", partial(player.leap, LEAP_FRAMES)),
            Binding(("PgUp",), f"{LEAP_FRAMES} frames back", partial(player.leap, -LEAP_FRAMES)),
            Binding(("Home",), "First frame", partial(study.visit, 0)),
            Binding(("End",), "Last frame", partial(study.visit, player.last)),
            Binding(("+", "="), "Faster", partial(self.transport.shift_rate, 1)),
            Binding(("-",), "Slower", partial(self.transport.shift_rate, -1)),
            Binding(("L",), "Single, dual, quad or mosaic view", self.tools.next_layout),
            Binding(("G",), f"Top {GALLERY_FRAMES} gallery", self.tools.top.click),
            Binding(("Z",), "Magnifier", self.tools.magnifier.click),
            Binding(("S",), "Flagged frames only", self.tools.flagged_only.click),
            Binding(("K",), "Skip near-identical frames", self.tools.skip_similar.click),
            Binding(("A",), ACCEPT, partial(on_findings, study.decide, State.ACCEPTED)),
            Binding(("R",), REJECT, partial(on_findings, study.decide, State.REJECTED)),
            *(
                Binding((grade[1],), f"Saurin {grade}", partial(on_findings, study.grade, grade))
                for grade in Saurin
            ),
            Binding(("C",), "Comment", self.comment_on_finding),
            Binding(("F",), "Mark a finding of your own", partial(on_findings, study.mark_own)),
            Binding(("Del",), "Delete your finding", partial(on_findings, study.delete_own)),
            Binding(("I",), "The finding starts here", partial(study.bound, start=True)),
            Binding(("O",), "The finding ends here", partial(study.bound, start=False)),
            *(
                Binding(
                    (landmark_key(organ),),
                    wording.sentence(organ.landmark),
                    partial(study.landmark_here, organ),
                )
                for organ in Organ
            ),
            Binding(("Wheel",), "Step through frames"),
            Binding(("Hold on a frame",), "Magnify"),
            Binding(("Double-click a frame",), "Show it alone"),
            Binding(("Drag the timeline",), "Seek"),
        )

    def release(self) -> None:
        self._progress_due.stop()
        self._save_progress()
        self.player.release()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel_rest -= event.angleDelta().y()
        if notches := int(self._wheel_rest / WHEEL_NOTCH):
            self._wheel_rest -= notches * WHEEL_NOTCH
            self._step(notches)

    def _lay_out(self) -> None:
        self._screens.addWidget(self.view)
        self._screens.addWidget(self.gallery)
        legend = row(self.tools.omitted, STRETCH, self.heat_control)
        legend.addStrut(18)  # so the picture does not jump when the first heatmap arrives
        below = column(legend, self.timeline, self.key, self.transport, margin=6, spacing=3)
        layout = column(self.tools, self._screens, frame(below, "bar"), spacing=0)
        layout.setStretchFactor(self._screens, 1)
        self.setLayout(layout)

    def _on_findings(self, action: Callable[..., object], *arguments: object) -> None:
        """What a key does to a finding is done in sight, of both the list and the frame."""
        self.panel.turn_to(self.panel.findings)
        if self.tools.top.isChecked() and action != self.study.step:
            self._leave_gallery()
        else:
            action(*arguments)

    def _step(self, pages: int) -> None:
        self._leave_gallery()
        self.player.step(pages)

    def _moved(self) -> None:
        if not self.panel.findings.comment.hasFocus():  # Or it would go on in another finding.
            self.study.follow_player()
        self.view.update()

    def _seen(self, numbers: list[int]) -> None:
        self.study.review.see(numbers)
        if not self._progress_due.isActive():
            self._progress_due.start()

    def _save_progress(self) -> None:
        if self.player.number is not None:
            self.study.review.save_progress(self.player.number)
        self.timeline.refresh()
        self.key.update()

    def _show_screen(self) -> None:
        if self.tools.top.isChecked():
            self.player.pause()
        self._screens.setCurrentWidget(self.gallery if self.tools.top.isChecked() else self.view)

    def _leave_gallery(self) -> None:
        self.tools.top.setChecked(False)
        self._show_screen()

    def _magnify(self) -> None:
        self.view.magnifying = self.tools.magnifier.isChecked()
        self.view.update()

    def _open_alone(self, number: int) -> None:
        self.tools.set_layout(1)
        self.study.visit(number)

    def _turn_page_size(self, page_size: int) -> None:
        self._leave_gallery()
        self.player.set_page_size(page_size)
        self.view.update()

    def _playing_changed(self) -> None:
        if self.player.playing:
            self._leave_gallery()
        self._moved()

    def _redraw(self) -> None:
        self.view.update()
