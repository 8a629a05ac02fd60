class Unavailable(Exception):
    """The database cannot be used: it is locked, full, unreadable or not ours."""
