"""Laying a report's blocks on A4 pages.

It draws on ReportLab's canvas directly: its flowables would read text as markup, and take many
seconds over thousands of rows.
"""

import io
from collections.abc import Sequence

import numpy as np
from reportlab import rl_config
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from core import __version__
from core.export.report.blocks import (
    Block,
    Fields,
    Figures,
    Heading,
    Signature,
    Table,
    Text,
    Tone,
    Track,
)
from core.export.report.lines import FONT, load_font, printable, shortened, width_pt, wrapped
from core.progress import Progress

# All lengths are in points, and `_top` runs down the page.
WIDTH, HEIGHT = A4
MARGIN, FIRST_TOP, LAST_TOP = 46, 68, HEIGHT - 52
ROOM = WIDTH - 2 * MARGIN
BODY, SMALL, LEADING = 9, 7.8, 1.38
HEADINGS = {0: 19, 1: 12.5, 2: 10.5, 3: 9}
NAME_ROOM, GAP, PAD = 112, 8, 3
TALLEST_FIGURE = 300
MOST_CELL_LINES = 4
RULE, SHADE = HexColor("#c9ced4"), HexColor("#eef1f4")
FOOTER = f"Capsight {__version__}. For research use only. Not a medical device."
type Cells = Sequence[tuple[float, Sequence[str]]]
"""The left edge and the lines of each."""

rl_config.useA85 = 0  # Pictures stay binary, which is smaller and much quicker.


def pdf(blocks: Sequence[Block], running_head: str, flag: str, progress: Progress) -> bytes:
    """`running_head` and `flag` stand at the top of every page."""
    load_font()
    pages = _Pages(running_head, flag, progress)
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        pages.add(block, following)
    return pages.finish()


class _Pages:
    def __init__(self, running_head: str, flag: str, progress: Progress) -> None:
        self._canvas = canvas = Canvas(None, A4, pageCompression=1, initialFontName=FONT, lang="en")
        canvas.setTitle("Capsight report")
        canvas.setAuthor("")
        canvas.setSubject("")
        canvas.setCreator(f"Capsight {__version__}")
        self._running_head, self._flag, self._progress = running_head, flag, progress
        self._section: Heading | None = None
        self._begin_page()

    def add(self, block: Block, following: Block | None) -> None:
        match block:
            case Heading():
                self._heading(block, following)
            case Text():
                self._flow([(MARGIN, wrapped(block.text, BODY, ROOM))], BODY, [block.tone])
                self._top += PAD
            case Fields():
                self._fields(block)
            case Table():
                self._table(block)
            case Figures():
                self._figures(block)
            case Track():
                self._track(block)
            case Signature():
                self._signature(block)

    def finish(self) -> bytes:
        canvas, pages = self._canvas, self._canvas.getPageNumber()
        canvas.showPage()
        canvas.beginForm("pages")  # Every footer has already asked for it.
        self._write([(WIDTH - MARGIN - 14, [str(pages)])], LAST_TOP + 14, SMALL, Tone.MUTED)
        canvas.endForm()
        return bytes(canvas.getpdfdata())

    def _begin_page(self) -> None:
        self._progress.check()
        flag_room = width_pt(self._flag, SMALL)
        head = shortened(self._running_head, SMALL, ROOM - flag_room - 2 * GAP)
        self._write([(MARGIN, head)], 34, SMALL, Tone.PLAIN)
        self._write([(WIDTH - MARGIN - flag_room, [self._flag])], 34, SMALL, Tone.WARNING, True)
        self._rule(48)
        page = f"Page {self._canvas.getPageNumber()} of "
        left = WIDTH - MARGIN - 14 - width_pt(page, SMALL)
        self._write([(MARGIN, [FOOTER]), (left, [page])], LAST_TOP + 14, SMALL, Tone.MUTED)
        self._canvas.doForm("pages")
        self._top: float = FIRST_TOP
        if self._section:  # A page that is read alone must still say what was not reviewed.
            self._write(
                [(MARGIN, [f"{self._section.text}, continued"])], 50, SMALL, self._section.tone
            )

    def _make_room(self, height: float) -> bool:
        """Whether that took a new page."""
        if full := self._top + height > LAST_TOP and self._top > FIRST_TOP:
            self._canvas.showPage()
            self._begin_page()
        return full

    def _write(self, cells: Cells, top: float, size: float, tone: Tone, bold: bool = False) -> None:
        canvas = self._canvas
        text = canvas.beginText()
        text.setFont(FONT, size)
        text.setFillColor(_INKS[tone])
        if bold:  # The font has one weight, so its letters are stroked as well.
            canvas.saveState()
            canvas.setLineWidth(size / 36)
            text.setStrokeColor(_INKS[tone])
            text.setTextRenderMode(2)
        for left, lines in cells:
            for number, line in enumerate(lines):
                text.setTextOrigin(round(left), round(HEIGHT - top - size * (1 + number * LEADING)))
                text.textLine(line)
        canvas.drawText(text)
        if bold:
            canvas.restoreState()

    def _rule(self, top: float, left: float = MARGIN, width: float = ROOM) -> None:
        self._box(left, top, width, 0.5, RULE)

    def _box(self, left: float, top: float, width: float, height: float, fill: HexColor) -> None:
        self._canvas.setFillColor(fill)
        self._canvas.rect(left, HEIGHT - top - height, width, height, stroke=0, fill=1)

    def _flow(self, cells: Cells, size: float, tones: Sequence[Tone]) -> None:
        """Cells side by side, which may run on over pages."""
        done, total = 0, max(len(lines) for _, lines in cells)
        while done < total:
            self._make_room(size * LEADING * min(total - done, 3))
            some = min(int((LAST_TOP - self._top) / (size * LEADING) + 1e-6), total - done)
            for (left, lines), tone in zip(cells, tones, strict=False):
                self._write([(left, lines[done : done + some])], self._top, size, tone)
            done, self._top = done + some, self._top + some * size * LEADING

    def _heading(self, heading: Heading, following: Block | None) -> None:
        size = HEADINGS[heading.level]
        lines = shortened(heading.text, size, ROOM, MOST_CELL_LINES)
        height = len(lines) * size * LEADING + PAD
        below = 110 if isinstance(following, Heading) else 60
        if isinstance(following, Figures):
            below = min(ROOM / following.across, TALLEST_FIGURE) + 40
        self._top += size * 0.8 * (self._top > FIRST_TOP)
        self._section = None if heading.level == 1 else self._section
        self._make_room(height + below)
        self._write([(MARGIN, lines)], self._top, size, heading.tone, bold=True)
        self._top += height
        if heading.level == 1:
            self._section = heading
            self._box(MARGIN, self._top - 2, ROOM, 0.9, _INKS[heading.tone])
            self._top += PAD

    def _fields(self, fields: Fields) -> None:
        half = ROOM / 2
        waiting: list[tuple[float, Sequence[str]]] = []
        for name, value in fields.pairs:
            lines = wrapped(value, BODY, ROOM - NAME_ROOM)
            short = len(lines) == 1 and width_pt(lines[0], BODY) <= half - NAME_ROOM - GAP
            if len(waiting) == 4 or (waiting and not short):
                self._flow(waiting, BODY, [Tone.MUTED, Tone.PLAIN] * 2)
                waiting = []
            left = MARGIN + half * bool(waiting)
            waiting += [(left, wrapped(name, BODY, NAME_ROOM - GAP)), (left + NAME_ROOM, lines)]
            waiting += [(left, ())] * 2 * (not short)
        if waiting:
            self._flow(waiting, BODY, [Tone.MUTED, Tone.PLAIN] * 2)
        self._top += 2 * PAD

    def _table(self, table: Table) -> None:
        rooms = _column_rooms(table)
        lefts = (MARGIN + PAD + np.cumsum([0, *rooms[:-1]])).tolist()
        step = SMALL * LEADING

        def laid(texts: Sequence[str]) -> tuple[Cells, float]:
            cells = [
                (left, shortened(text, SMALL, room - GAP + 0.01, MOST_CELL_LINES))
                for left, room, text in zip(lefts, rooms, texts, strict=True)
            ]
            return cells, max(len(lines) for _, lines in cells) * step

        def head() -> None:
            cells, height = laid(table.header)
            self._box(MARGIN, self._top, ROOM, height + 2 * PAD, SHADE)
            self._write(cells, self._top + PAD, SMALL, table.tone, bold=True)
            self._top += height + 2 * PAD

        self._make_room(5 * step)
        head()
        for row in table.rows:
            cells, height = laid(row.cells)
            note = wrapped(row.note, SMALL, MARGIN + ROOM - lefts[1])
            if self._make_room(height + min(len(note), 8) * step + 2 * PAD):
                self._heading(Heading(f"{table.title}, continued", 3, table.tone), None)
                head()
            self._write(cells, self._top + PAD - 1, SMALL, Tone.PLAIN)
            self._top += height + PAD - 1
            self._flow([(lefts[1], note)], SMALL, [Tone.MUTED])
            self._top += PAD - 1
            self._rule(self._top)
        self._top += 2 * PAD

    def _figures(self, block: Figures) -> None:
        room = (ROOM - GAP * (block.across - 1)) / block.across
        for start in range(0, len(block.figures), block.across):
            row = block.figures[start : start + block.across]
            zooms = [
                min(room / one.width_px, room / one.height_px, TALLEST_FIGURE / one.height_px)
                for one in row
            ]
            tallest = max(one.height_px * zoom for one, zoom in zip(row, zooms, strict=True))
            captions = [shortened(one.caption, SMALL, room, MOST_CELL_LINES) for one in row]
            height = tallest + max(map(len, captions)) * SMALL * LEADING + 2 * PAD
            self._make_room(height)
            for number, (one, zoom, caption) in enumerate(zip(row, zooms, captions, strict=True)):
                left, size = (
                    MARGIN + number * (room + GAP),
                    (one.width_px * zoom, one.height_px * zoom),
                )
                picture = ImageReader(io.BytesIO(one.jpeg))
                self._canvas.drawImage(picture, left, HEIGHT - self._top - size[1], *size)
                self._write([(left, caption)], self._top + size[1] + 1, SMALL, Tone.MUTED)
            self._top += height

    def _track(self, track: Track) -> None:
        height, line = 36, SMALL * LEADING
        self._make_room(height + (len(track.places) + 3) * line)
        top, count = self._top + len(track.places) * line, len(track.scores)
        self._box(MARGIN, top, ROOM, height, SHADE)
        # The highest score of each stretch, so that one frame in 50,000 still shows.
        starts = np.unique(np.linspace(0, count, int(ROOM), endpoint=False).astype(int))
        edges = MARGIN + np.append(starts, count) / count * ROOM
        peaks = np.fmax.reduceat(track.scores, starts).tolist()
        for left, right, peak in zip(edges[:-1], edges[1:], peaks, strict=True):
            tall = height * (1 if np.isnan(peak) else peak)
            ink = (
                RULE
                if np.isnan(peak)
                else _INKS[Tone.WARNING if peak >= track.threshold else Tone.MUTED]
            )
            self._box(left, top + height - tall, right - left + 0.2, tall, ink)
        self._box(MARGIN, top + height * (1 - track.threshold), ROOM, 0.4, _INKS[Tone.WARNING])
        for number, (frame, name) in enumerate(track.places):
            at, label_top = MARGIN + frame / count * ROOM, self._top + number * line
            self._box(at, label_top, 0.8, top + height - label_top, _INKS[Tone.ACCENT])
            left = at + PAD if at < WIDTH / 2 else at - PAD - width_pt(name, SMALL)
            self._write([(left, [name])], label_top, SMALL, Tone.ACCENT)
        self._top = top + height + 1
        self._flow([(MARGIN, wrapped(track.caption, SMALL, ROOM))], SMALL, [Tone.MUTED])
        self._top += 2 * PAD

    def _signature(self, signature: Signature) -> None:
        """Its boxes can be typed into, or written in on paper."""
        self._section = None
        self._make_room(185)
        self._heading(Heading("Conclusion and signature"), None)
        self._blank("Conclusion", MARGIN, ROOM, 70, "multiline")
        self._top += 70 + 2 * SMALL
        self.add(Text(signature.statement), None)
        third = (ROOM - 2 * GAP) / 3
        for number, name in enumerate(("Name", "Date", "Signature")):
            self._blank(name, MARGIN + number * (third + GAP), third, 28, "")
        self._top += 28 + 2 * SMALL

    def _blank(self, name: str, left: float, width: float, height: float, flags: str) -> None:
        bottom = HEIGHT - self._top - height
        self._canvas.setStrokeColor(RULE)
        self._canvas.rect(left, bottom, width, height)
        self._canvas.acroForm.textfield(
            name=name,
            x=left + 1,
            y=bottom + 1,
            width=width - 2,
            height=height - 2,
            fontSize=BODY,
            borderWidth=0,
            fillColor=HexColor("#ffffff"),
            fieldFlags=flags,
            maxlen=None,
        )
        self._write([(left, [name])], self._top + height + 1, SMALL, Tone.MUTED)


_INKS = {tone: HexColor(tone.value) for tone in Tone}


def _column_rooms(table: Table) -> list[float]:
    """Narrow columns get all that they need, and the others share the rest."""
    columns = zip(*(row.cells for row in table.rows), strict=True)
    needs = np.array(
        [
            GAP + max(width_pt(printable(text), SMALL) for text in {*cells, *title.split()})
            for title, cells in zip(table.header, columns, strict=True)
        ]
    )
    left = ROOM - PAD
    if needs.sum() <= left:
        return list(needs + (left - needs.sum()) / len(needs))
    for done, column in enumerate(needs.argsort()):
        needs[column] = min(needs[column], left / (len(needs) - done))
        left -= needs[column]
    return list(needs)
