"""The `capsight-cli` commands."""
