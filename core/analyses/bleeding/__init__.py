"""Blood in capsule endoscopy frames."""
