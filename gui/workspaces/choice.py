"""Which workspace fits a series. Each is imported only when it is needed."""

from core.readers.series import Kind, SeriesInfo
from gui.workspaces.base import Workspace


def workspace_for(info: SeriesInfo, as_slide: bool | None) -> type[Workspace]:
    """`as_slide` is the reader's choice for a lone picture, if one has been made.

    The first call for each workspace is slow, and may be made on a worker thread.
    """
    if info.kind is Kind.VOLUME:
        from gui.workspaces.radiology.workspace import RadiologyWorkspace

        return RadiologyWorkspace
    if info.kind is Kind.SLIDE or (info.micrograph if as_slide is None else as_slide):
        from gui.workspaces.slide.workspace import SlideWorkspace

        return SlideWorkspace
    from gui.workspaces.capsule.workspace import CapsuleWorkspace

    return CapsuleWorkspace
