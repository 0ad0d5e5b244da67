"""What all other packages use: storage, messages, errors, signals and threads."""

from ifckt_ray.utils.console import Update, log, number_of, progress, some_of
from ifckt_ray.utils.errors import IfcktError, TrainingError, UserError, bullets, would_replace
from ifckt_ray.utils.storage import Location, PathLike
