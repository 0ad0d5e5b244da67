"""The rows of ``metrics.jsonl`` as TensorBoard's event files, where the `tensorboard` extra is installed."""

import io
import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from ifckt_ray.utils import Location

NOT_SCALARS = ("step", "stage", "seconds")


def write_events(run: Location, rows: Sequence[dict[str, Any]]) -> None:
    """Write `rows` to a new event file, since S3 cannot append. TensorBoard reads the files in order of name."""
    if not rows or not find_spec("tensorboard"):
        return
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    content, now = io.BytesIO(), time.time()
    writer = RecordWriter(content)
    for row in rows:
        values = [{"tag": name, "simple_value": value} for name, value in row.items() if name not in NOT_SCALARS]
        when = now - (rows[-1]["seconds"] - row["seconds"])
        writer.write(Event(wall_time=when, step=row["step"], summary={"value": values}).SerializeToString())
    (run / f"tensorboard/events.out.tfevents.{rows[0]['step']:010d}").write(content.getvalue())
