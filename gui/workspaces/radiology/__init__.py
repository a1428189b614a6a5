"""CT, MR, PET and every other kind of volume."""
