"""Everything that needs no window: reading, models, findings and the command line."""

from pathlib import Path

__version__ = "0.3.0"

# The same relative layout holds in a checkout, an installed wheel and the bundle.
_ROOT = Path(__file__).resolve().parent.parent
BUNDLED_WEIGHTS = _ROOT / "weights"
RESOURCES = _ROOT / "resources"
