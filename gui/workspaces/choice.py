"""Which workspace fits an image. Each is imported only when it is needed."""

from core.images.slide import Slide
from core.images.volume import Volume
from core.readers.series import OpenSeries
from gui.workspaces.base import Host, Workspace


def workspace_for(host: Host, series: OpenSeries, as_slide: bool | None) -> Workspace:
    """`as_slide` is the reader's choice for a lone picture, if one has been made."""
    if isinstance(series.image, Volume):
        from gui.workspaces.radiology.workspace import RadiologyWorkspace

        return RadiologyWorkspace(host, series)
    if isinstance(series.image, Slide) or (
        series.info.micrograph if as_slide is None else as_slide
    ):
        from gui.workspaces.slide.workspace import SlideWorkspace

        return SlideWorkspace(host, series)
    from gui.workspaces.capsule.workspace import CapsuleWorkspace

    return CapsuleWorkspace(host, series)
