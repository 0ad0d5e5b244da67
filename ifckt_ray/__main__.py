"""``python -m ifckt_ray``: the same program as ``ifckt``."""

from ifckt_ray.cli import main

if __name__ == "__main__":
    main()
