"""Suspicion of malignancy for a lung nodule on CT."""
