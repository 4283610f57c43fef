"""The work folder, the cache of each stage's items in it, and what stages declare."""

from mvrag.store.cache import Job, Store, Supply, Task
from mvrag.store.manifest import Item, Manifest, rejection
from mvrag.store.needs import Choice, Cost, Credential, EarlyCheck, Model, Needs, Size, Survey, Work
from mvrag.store.records import Case, Checkpoint, Facts, Object, Photo, Render, Result, Summary
from mvrag.store.workspace import Workspace
