"""Three networks' vote on a place in a PET/CT."""
