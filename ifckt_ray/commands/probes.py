"""The checks that ``ifckt doctor`` runs on each node: everything that a worker there will need."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ifckt_ray.config import Config
from ifckt_ray.data.shards import Images
from ifckt_ray.utils import Location, UserError

PACKAGES = ("ifckt-ray", "ray", "torch", "timm", "numpy", "pillow", "pyarrow", "pydantic")


class Finding(NamedTuple):
    what: str
    ok: bool
    detail: str


class Gpus(NamedTuple):
    working: list[str]
    """Those that torch can compute on."""
    problems: list[str]
    """Why each of the others fails."""


def version_probe() -> Callable[[], dict[str, str]]:
    """Return a function that lists versions. Ray sends a closure by value, so it runs even without this package."""
    wanted = PACKAGES

    def versions() -> dict[str, str]:
        import hashlib
        import importlib.metadata
        import importlib.util
        import pathlib
        import sys

        found = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}
        for name in wanted:
            installed = next(iter(importlib.metadata.distributions(name=name)), None)
            found[name] = installed.version.partition("+")[0] if installed else "missing"  # +cpu is the same release
        if (package := importlib.util.find_spec("ifckt_ray")) and package.origin:
            files = sorted(pathlib.Path(package.origin).parent.rglob("*.py"))
            found["ifckt-ray"] += f" ({hashlib.sha256(b''.join(file.read_bytes() for file in files)).hexdigest()[:6]})"
        return found

    return versions


def compare_versions(theirs: dict[str, str], ours: dict[str, str]) -> Finding:
    if odd := [f"{name} is {theirs[name]} there and {ours[name]} here" for name in ours if theirs[name] != ours[name]]:
        return Finding("versions", False, f"{'; '.join(odd)}. Install the same checkout on every node.")
    return Finding("versions", True, ", ".join(f"{name} {ours[name]}" for name in ("ifckt-ray", "ray", "torch")))


@dataclass(frozen=True)
class Probe:
    cfg: Config
    data: dict[str, Images]
    """The ingested data sets. Raw ones are read by the driver alone, which puts their shards in the output."""
    marker: Location
    """A file that the driver has left in the output."""

    def __call__(self) -> tuple[Gpus, list[Finding]]:
        """Run the checks on this node. Return its GPUs, and the other findings."""
        findings = [_attempt(f"reads the {role}", _read, images) for role, images in self.data.items()]
        findings += [_attempt("writes the output", _write, self.marker), _attempt("has the weights", _build, self.cfg)]
        if self.cfg.cache:
            findings += [_attempt("writes the cache", Location.check_writable, Location.of(self.cfg.cache))]
        gpus = _try_gpus()
        if self.cfg.gpus_per_worker and gpus.working:
            findings += [_attempt("fits a step on the GPU", _try_step, self.cfg, gpus.working[0])]
        return gpus, findings


def _attempt(what: str, action: Callable[..., object], *arguments: object) -> Finding:
    try:
        action(*arguments)
    except UserError as error:
        return Finding(what, False, str(error))
    return Finding(what, True, "")


def _read(images: Images) -> None:
    images.files[0][0].reachable()
    images.image(0)


def _write(marker: Location) -> None:
    if not marker.reachable().is_file():
        raise UserError(f"{marker.parent} is another folder there. On several machines, use s3:// or a shared disk.")
    own = marker.parent / f".{uuid.uuid4().hex}.tmp"
    own.write(b"")
    own.remove()


def _build(cfg: Config) -> None:
    from ifckt_ray.model.detector import detector_folder
    from ifckt_ray.model.initial import initial_network, teacher_configs

    for one in (cfg, *teacher_configs(cfg)):
        initial_network(one)
    if cfg.teacher.detector:
        detector_folder(cfg.teacher.detector)


def _try_step(cfg: Config, gpu: str) -> None:
    import torch

    from ifckt_ray.engine.memory import check_largest_step

    check_largest_step(cfg, torch.device(gpu))


def _try_gpus() -> Gpus:
    import torch

    from ifckt_ray.model.devices import gpu_problem

    problems = {f"cuda:{number}": gpu_problem(f"cuda:{number}") for number in range(torch.cuda.device_count())}
    working = [gpu for gpu, problem in problems.items() if not problem]
    return Gpus(working, [f"{gpu}: {problem}" for gpu, problem in problems.items() if problem])
