"""Which failures are the user's to mend, and the one line that says so."""

from pest_models.errors import PestflowError

PREFIX = "Error: "
# torch, safetensors, Arrow and SQLite each wrap the system's error in a type of their own.
FULL_DISK = ("No space left on device", "Disk quota exceeded", "database or disk is full")


def explain(error: BaseException) -> str | None:
    """None for a fault of ours, which should show its traceback."""
    cause: BaseException | None = error
    while cause is not None:
        if any(words in str(cause) for words in FULL_DISK):
            return "The disk is full: free some space and run again. Earlier results are kept"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, PestflowError):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return None
