"""Load task scripts by path. Nothing else in evallab imports one."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

CHECK_MODULE = "_check"  # the name under which a file of tests/tasks is loaded


def load_script(path: Path, name: str) -> ModuleType:
    """Run a file as a module under this name."""
    spec = ModuleSpec(name, SourceFileLoader(name, str(path)), origin=str(path))
    module = module_from_spec(spec)
    module.__file__ = str(path)
    sys.modules[name] = module
    # From source: cached bytecode misses a second save of the same size within one second.
    exec(_compile_source(path.read_bytes(), path), vars(module))
    return module


@lru_cache(maxsize=64)
def _compile_source(source: bytes, path: Path) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


@dataclass
class _ScriptImporter:
    """A finder and loader for sys.meta_path."""

    names: Collection[str]
    get_code: Callable[[str], CodeType]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.names else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        code = self.get_code(module.__name__)
        module.__file__ = code.co_filename
        exec(code, vars(module))


@contextmanager
def use_script_modules(
    names: Collection[str], get_code: Callable[[str], CodeType]
) -> Iterator[None]:
    """Within the block, an import of one of `names` runs `get_code(name)`."""
    shadowed = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    importer: Any = _ScriptImporter(names, get_code)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(shadowed)


@cache  # each import in a worker asks for it
def find_reference_scripts(lab: Path) -> frozendict[str, Path]:
    """Return the scripts of solution/ by module name."""
    solution = lab / "solution"
    paths = *solution.glob("*/*.py"), *solution.glob("*.py")
    return frozendict({path.stem: path for path in paths})


def use_reference_modules(lab: Path) -> AbstractContextManager[None]:
    """Within the block, resolve imports such as `import data_loader` to solution/."""
    scripts = find_reference_scripts(lab)
    return use_script_modules(
        scripts, lambda name: _compile_source(scripts[name].read_bytes(), scripts[name])
    )
