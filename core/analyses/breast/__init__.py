"""Benign or malignant, for a field of a breast tumour."""
