"""The reader's own work on a study."""
