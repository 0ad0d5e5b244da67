"""``python -m ifckt_ray.tune``: the same as ``ifckt tune``, and what ``ray job submit`` runs."""

import sys

from ifckt_ray.cli import main

if __name__ == "__main__":
    main(["tune", *sys.argv[1:]])
