"""Import a package that an optional extra brings."""

from importlib import import_module
from types import ModuleType


def optional(module: str, extra: str) -> ModuleType:
    """The module, or an error that says which extra to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with the extra {extra!r}. In the project's folder, "
            f'run: pip install ".[{extra}]"'
        ) from error
