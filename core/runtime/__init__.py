"""Devices, precision, batching, weights and model cards."""
