"""What the H&E models share: stains, scale and windows."""
