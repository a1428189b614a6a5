"""The heart on short-axis MR."""
