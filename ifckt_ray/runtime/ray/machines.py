"""What a worker needs when it is on another machine than the driver, or than the other ranks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from ray.util import get_node_ip_address

from ifckt_ray.utils import UserError


def use_rays_network() -> None:
    """Make gloo listen on the interface that has this node's address in Ray, unless the user has named one.

    By itself, gloo takes the address of the machine's name. On Debian and Ubuntu that is 127.0.1.1, which no other
    machine can reach.
    """
    own = get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(one.address == own for one in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


@contextmanager
def naming_this_machine(driver: str) -> Iterator[None]:
    """Add this machine's address to a `UserError`, unless it is the `driver`'s. There, the same path may be fine."""
    try:
        yield
    except UserError as error:
        if (own := get_node_ip_address()) == driver:
            raise
        raise UserError(
            f"On the worker at {own}: {error} Every machine must reach the data, the weights, the cache and the "
            "output, so keep them on s3:// or a shared disk."
        ) from None
