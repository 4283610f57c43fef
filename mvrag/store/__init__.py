"""The work folder, and the cache of each stage's items in it."""

from mvrag.store.cache import Job, Store, Task
from mvrag.store.manifest import Facts, Item, Manifest
from mvrag.store.workspace import Workspace

__all__ = ["Facts", "Item", "Job", "Manifest", "Store", "Task", "Workspace"]
