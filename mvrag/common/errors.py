"""How one item of a stage can go wrong."""

from mvrag_model.errors import MVRAGError

__all__ = ["Failed", "MVRAGError", "Rejected"]


class Rejected(MVRAGError):
    """The item itself is unusable. The reason is cached until the item changes."""

    cached = True
    """False where another setting, which is not part of the item's key, could let it through."""


class Failed(MVRAGError):
    """The attempt went wrong, as in a timeout or a network fault. The next run tries again."""
