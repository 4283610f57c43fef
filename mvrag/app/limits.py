"""What the server accepts and remembers. docs/serving.md states the same."""

from mvrag.common import MVRAGError

PROMPT_LENGTH = 500
SEEDS = 8
REFERENCES = 16
UPLOAD_MEGABYTES = 50
BODY_BYTES = 2**20
"""Of any request but an upload."""
WAITING_JOBS = 32
WAIT_SECONDS = 60
FINISHED_JOBS = 1000
KNOWN_PHOTOS = 1000


class UnknownItem(MVRAGError):
    """No such photo, job, result or file."""


class QueueFull(MVRAGError):
    """The same request may pass later."""
