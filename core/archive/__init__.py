"""A hospital's archive: search it, retrieve studies and send reviewed results."""
