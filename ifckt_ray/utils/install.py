"""Says what to install when the light install lacks a package. ``light/pyproject.toml`` has its list."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ifckt_ray.utils.errors import UserError

LIGHT_EXTRAS = {"data": ("h5py", "pyarrow", "scipy"), "s3": ("aiobotocore", "botocore", "s3fs")}
"""The modules that each extra of the light install adds."""


@contextmanager
def missing_packages(task: str, otherwise: str = "") -> Iterator[None]:
    """Turn a failed import into a `UserError`. `task` completes "... needs torch", and `otherwise` is another cure."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module in ("", "ifckt_ray"):
            raise
        raise _not_installed(task, module, otherwise) from None


def require_full_install(task: str) -> None:
    """Refuse before any work, and before a smaller package is missed whose extra would not be enough."""
    if not find_spec("torch"):
        raise _not_installed(task, "torch")


def _not_installed(task: str, module: str, otherwise: str = "") -> UserError:
    extras = (extra for extra, modules in LIGHT_EXTRAS.items() if module in modules)
    smaller = "".join(f", or `pip install './light[{extra}]'` to add only that" for extra in extras)
    cure = f"In the clone, run `pip install .` for the full install{smaller}."
    return UserError(" ".join(filter(None, [f"{task} needs {module}, which is not installed.", otherwise, cure])))
