"""The failure a user can mend."""


class PestflowError(Exception):
    """A wrong path, setting or file. The message is one line, names the cause and needs no traceback."""
