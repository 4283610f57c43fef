"""The parts that a setting chooses: ours from a table, or the user's own by `package.module:Class`."""

import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from pkgutil import resolve_name

import mvrag_model
from mvrag.common import MVRAGError, digest, file_digest
from mvrag.store.needs import Cost, Credential, Model

_OWN = re.compile(r"((\w+)(?:\.\w+)*):(\w+)")


class Part:
    cost = Cost()

    def models(self) -> Iterable[Model]:
        return ()

    def credentials(self) -> Iterable[Credential]:
        return ()

    def fingerprint(self) -> str:
        """What the results of a user's own part are cached by: its code and its models."""
        revisions = [mvrag_model.model_revision(one.source) for one in self.models()]
        return digest(_code_digest(type(self).__mro__), revisions)


@cache
def _code_digest(kinds: tuple[type, ...]) -> str:
    theirs = [base for base in kinds if base.__module__.partition(".")[0] not in ("mvrag", "builtins")]
    # A class from a notebook has no file, and is known by its name alone.
    files = [Path(getattr(inspect.getmodule(base), "__file__", None) or "") for base in theirs]
    return digest(kinds[0].__qualname__, [file_digest(file) for file in files if file.is_file()])


@dataclass(frozen=True)
class Parts[Kind: Part]:
    setting: str
    table: Mapping[str, type[Kind] | str]
    """A class that is slow to import is given as module:Class."""
    base: type[Kind] | None = None
    """What a user's own class derives from. None where only ours can be chosen."""

    def named(self, name: str) -> type[Kind]:
        """This runs the code that `name` names, so it must come from the settings, never from a stored file."""
        if name in self.table:
            return resolve_name(ours) if isinstance(ours := self.table[name], str) else ours
        or_own = ", or name your own as package.module:Class" if self.base else ""
        valid = f"Choose one of: {', '.join(self.table)}{or_own}."
        if not (self.base and (own := _OWN.fullmatch(name))):
            raise MVRAGError(f"{self.setting} cannot be {name!r}. {valid}")
        try:
            _find_in_current_folder(own[2])
            kind = getattr(import_module(own[1]), own[3], None)
        except ImportError as error:
            remedy = f"Install it, or run beside it. {valid}"
            raise MVRAGError(f"{self.setting} is {name}, but it does not import ({error}). {remedy}") from error
        if not (isinstance(kind, type) and issubclass(kind, self.base)):
            base = f"{self.base.__module__}.{self.base.__name__}"
            raise MVRAGError(f"{self.setting} is {name}, but {own[1]} has no such subclass of {base}. {valid}")
        return kind


def _find_in_current_folder(package: str) -> None:
    """Without adding the folder to the path, where its other files could shadow a library."""
    if package in sys.modules or find_spec(package) or not (spec := PathFinder.find_spec(package, [str(Path.cwd())])):
        return
    sys.modules[package] = module = module_from_spec(spec)
    try:
        if spec.loader:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[package]
        raise
