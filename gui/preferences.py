"""What the window remembers between launches."""

import json
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

from core.analyses.settings import Value

MOST_RECENT = 8


class Preferences:
    def __init__(self, file: Path) -> None:
        self._settings = QSettings(str(file), QSettings.Format.IniFormat)

    @property
    def recent(self) -> list[Path]:
        return [Path(text) for text in self._texts("recent")]

    def add_recent(self, paths: Sequence[Path]) -> None:
        recent = list(dict.fromkeys([*paths, *self.recent]))[:MOST_RECENT]
        self._settings.setValue("recent", [str(path) for path in recent])

    def clear_recent(self) -> None:
        self._settings.remove("recent")

    @property
    def hides_identity(self) -> bool:
        return bool(self._settings.value("hide_identity", False, bool))

    def set_hides_identity(self, hides: bool) -> None:
        self._settings.setValue("hide_identity", hides)

    @property
    def archive(self) -> str:
        """The name of the one that was last chosen."""
        return str(self._settings.value("archive", ""))

    def set_archive(self, name: str) -> None:
        self._settings.setValue("archive", name)

    def always_runs(self, model_id: str) -> bool:
        return model_id in self._texts("always_run")

    def set_always_runs(self, model_id: str, always: bool) -> None:
        others = [each for each in self._texts("always_run") if each != model_id]
        self._settings.setValue("always_run", [*others, model_id] if always else others)

    def site_settings(self, model_id: str) -> dict[str, Value]:
        try:
            return dict(json.loads(str(self._settings.value(f"site/{model_id}", "{}"))))
        except ValueError, TypeError:
            return {}

    def set_site_setting(self, model_id: str, name: str, value: Value | None) -> None:
        values = self.site_settings(model_id) | {name: value}
        kept = {name: value for name, value in values.items() if value is not None}
        self._settings.setValue(f"site/{model_id}", json.dumps(kept))

    @property
    def cases_folder(self) -> str:
        return str(self._settings.value("cases_folder", ""))

    def set_cases_folder(self, folder: str) -> None:
        self._settings.setValue("cases_folder", folder)

    def layout(self, part: str) -> QByteArray:
        """As Qt saved it; empty the first time."""
        state = self._settings.value(f"layout/{part}")
        return state if isinstance(state, QByteArray) else QByteArray()

    def set_layout(self, part: str, state: QByteArray) -> None:
        self._settings.setValue(f"layout/{part}", state)

    def _texts(self, key: str) -> list[str]:
        texts = self._settings.value(key, [], list)
        return [text for text in texts if text] if isinstance(texts, list) else []
