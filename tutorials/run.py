"""Execute the tutorials in the current environment, and fail on any error."""

import argparse
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent


def run(path: Path, write: bool) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    client.km = client.create_kernel_manager()
    # With no kernels to look up, Jupyter takes this interpreter, not one that the user registered.
    client.km.kernel_spec_manager.kernel_dirs = []
    client.execute(cwd=HERE)
    if write:
        nbformat.write(notebook, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all of them")
    parser.add_argument("--write", action="store_true", help="store the outputs in the notebooks")
    arguments = parser.parse_args()
    for path in arguments.notebooks or sorted(HERE.glob("*.ipynb")):
        print(path.name, flush=True)
        run(path, arguments.write)
