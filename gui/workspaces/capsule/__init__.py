"""Playing a capsule study."""
