"""Imports the object that a user names as FILE.py:NAME. Only commands do this, never the app."""

from __future__ import annotations

import inspect
import sys
from contextlib import redirect_stdout
from difflib import get_close_matches
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from inspector.common.errors import InspectorError
from inspector.datasets.files import Files
from inspector.loader_audit.items.fetching import users_code
from inspector.pipeline import Recipe


def recipe_of_transform(reference: str, root: Path | None) -> Recipe:
    """The recipe of the transform at FILE.py:NAME, or of the one that a function there returns."""
    file, _, name = reference.rpartition(":")
    Files(root).require(file)
    arguments, search_path = sys.argv, list(sys.path)
    try:
        # Anything that the user's code prints would spoil the JSON.
        with redirect_stdout(sys.stderr):
            transform = named_object(reference, {})
            if inspect.isfunction(transform):
                with users_code(f"in {name}(), which is called without arguments"):
                    transform = transform()
    finally:
        sys.argv, sys.path[:] = arguments, search_path
    return Recipe.from_transforms(transform, f"{Path(file).stem}-{name}")


def named_object(reference: str, modules: dict[Path, ModuleType]) -> Any:
    """Import the object that FILE.py:NAME names. `modules` caches the imported files."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InspectorError(f"{reference!r} is not FILE.py:NAME, as in train.py:make_dataset")
    path = Path(file).resolve()
    if not path.is_file():
        raise InspectorError(f"{file} is not a file")
    if path not in modules:
        modules[path] = _imported(path)
    if not hasattr(modules[path], name):
        close = get_close_matches(name, dir(modules[path]), n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise InspectorError(f"{file} defines no {name!r}{hint}")
    return getattr(modules[path], name)


def _imported(path: Path) -> ModuleType:
    """Import a file as a module, which skips its `__main__` block and lets workers find it."""
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_under_audit"
    source = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, source)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    sys.path[:0] = [str(path.parent), str(Path.cwd())]
    sys.argv = [str(path)]  # or a script that parses arguments on import would see Inspector's
    with users_code(f"as {path.name} was imported"):
        source.exec_module(module)
    return module
