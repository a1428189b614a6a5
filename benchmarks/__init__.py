"""Capsight timed beside its peers. Run all with `make bench`."""
