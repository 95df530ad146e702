"""A digest of the code behind a function or class, found without importing any of it."""

import ast
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any


class CodeDigests:
    """Follows imports, lazy ones too, within the package that defines the object."""

    def __init__(self) -> None:
        self._modules: dict[Path, tuple[bytes, set[Path]]] = {}

    def of(self, target: Any) -> str:
        """Changes with any code that `target` can reach, but not with its unrelated neighbours.

        So editing a page leaves alone the training node that shares a file with the page's node.
        """
        target = inspect.unwrap(getattr(target, "func", target))
        path = Path(inspect.getfile(target))
        root = _root(path)
        statements = _reachable(ast.parse(path.read_bytes()), target.__name__)
        digest = hashlib.sha256("".join(map(ast.dump, statements)).encode())
        pending, seen = list(_imported(statements, path, root)), set()
        while pending:
            if (module := pending.pop()) not in seen:
                seen.add(module)
                pending += self._read(module, root)[1]
        for module in sorted(seen):
            digest.update(self._read(module, root)[0])
        return digest.hexdigest()

    def _read(self, path: Path, root: Path) -> tuple[bytes, set[Path]]:
        if path not in self._modules:
            source, needs = path.read_bytes(), set()
            if path.suffix == ".py":
                needs = set(_imported(ast.parse(source).body, path, root))
                needs |= {file for file in path.parent.iterdir() if _is_used_by(source, file, root)}
            self._modules[path] = hashlib.sha256(source).digest(), needs
        return self._modules[path]


def _is_used_by(source: bytes, sibling: Path, root: Path) -> bool:
    """Templates and tables are found by name, and so are modules that `import_module` loads."""
    if sibling.suffix == ".py":
        return b"import_module(" in source and sibling.parent != root
    return sibling.is_file() and sibling.name.encode() in source


def _root(path: Path) -> Path:
    root = path.parent
    while (root.parent / "__init__.py").exists():
        root = root.parent
    return root


def _reachable(module: ast.Module, name: str) -> list[ast.stmt]:
    """The top-level statements that the definition of `name` depends on."""
    bound = {statement: _bound_names(statement) for statement in module.body}
    if not any(name in names for names in bound.values()):
        return module.body  # A lambda or a closure.
    wanted, count = {name}, 0
    while len(wanted) > count:
        count = len(wanted)
        used = [statement for statement, names in bound.items() if not names or names & wanted]
        wanted |= {
            node.id for each in used for node in ast.walk(each) if isinstance(node, ast.Name)
        }
    return used


def _bound_names(statement: ast.stmt) -> set[str]:
    """Empty for a statement of any other kind, which then always counts."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in statement.names} - {"*"}
    return set()


def _imported(statements: Iterable[ast.AST], path: Path, root: Path) -> Iterator[Path]:
    package = ".".join(path.parent.relative_to(root.parent).parts)
    for node in statements:
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif not isinstance(node, ast.expr):
            yield from _imported(ast.iter_child_nodes(node), path, root)
        for top, *rest in (name.split(".") for name in names):
            if top == root.name and rest:
                stem = root.joinpath(*rest)
                yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
