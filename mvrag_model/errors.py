"""The root of every error that a user can fix."""


class MVRAGError(Exception):
    """Its message is one line that names the cause and the remedy. Interfaces show it without a traceback."""


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
