"""Print each row as it is counted, in the order of the inputs, as text or as JSON. Show the progress."""

import json
import sys
from collections import defaultdict, deque
from contextlib import redirect_stdout, suppress
from textwrap import indent

from ifckt_ray.inference.predict import CountedFrame, FileEnd
from ifckt_ray.inference.readings import Event
from ifckt_ray.inference.rows import JsonRow, is_live, json_row
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.utils import Location, Update, progress

ERASE_LINE = "\r\x1b[K"
"""On a terminal, a row takes the line of the progress bar, which is then drawn below it."""


class TerminalSink(Sink):
    def open(self) -> None:
        self._output, self._as_json, self._files = sys.stdout, self.readings.options.as_json, self.readings.inputs.files
        self._has_videos = any(one.is_video for one in self._files)
        self._rows = self._frames = self._ended = self._turn = 0
        self._waiting = defaultdict[Location, deque[JsonRow | None]](deque)
        """The rows that a cluster has counted ahead of their file's turn. None marks a file's end."""
        self.held.enter_context(redirect_stdout(sys.stderr))  # Ray prints to standard output too
        hides_bar = self._as_json and self._output.isatty()  # the bar would erase a line that has not ended
        self._show = (lambda update: None) if hides_bar else self.held.enter_context(progress())

    def write(self, event: Event) -> None:
        if isinstance(event, CountedFrame) and not event.stamp:
            self._print(json_row(*event.entry))
        elif isinstance(event, CountedFrame | FileEnd):
            self._waiting[event.input.real].append(json_row(*event.entry) if isinstance(event, CountedFrame) else None)
            while self._turn < len(self._files) and (rows := self._waiting.get(self._files[self._turn].real)):
                if row := rows.popleft():
                    with suppress(BrokenPipeError):  # with ``| head``, the other outputs are still finished
                        self._print(row)
                else:
                    del self._waiting[self._files[self._turn].real]
                    self._turn += 1
            self._show_progress(event)

    def close(self) -> None:
        """JSON is a whole list, however the command ends."""
        ending = "\n]\n" if self._rows else "[]\n"
        print(ending * self._as_json, end="", file=self._output, flush=True)

    def _print(self, row: JsonRow) -> None:
        if self._as_json:
            text = f"{',' if self._rows else '['}\n{indent(json.dumps(row, indent=2), '  ')}"
        else:
            line = json.dumps(row) if self.readings.options.jsonl else _describe(row)
            text = ERASE_LINE * self._output.isatty() + line + "\n"
        self._rows += 1
        print(text, end="", file=self._output, flush=True)

    def _show_progress(self, event: CountedFrame | FileEnd) -> None:
        self._ended += isinstance(event, FileEnd)
        self._frames += isinstance(event, CountedFrame)
        if isinstance(event, CountedFrame) and self._has_videos:  # their frames are known only at their end
            place = f"{event.input.file.name} at {event.reading.seconds or 0:.0f} s, file {self._ended + 1}"
            self._show(Update("Counting frames", self._frames, None, f"{place}/{len(self._files)}"))
        elif isinstance(event, FileEnd) and not self._has_videos:
            self._show(Update("Counting frames", self._ended, len(self._files)))
        elif self._ended == len(self._files):
            self._show(Update("Counting frames", self._frames, self._frames))


def _describe(row: JsonRow) -> str:
    parts = [f"{row['count']:9.1f}" if row["status"] == "ok" else f"{row['status']:>9}"]
    parts += [f"({row['low']:.1f} to {row['high']:.1f})"] if "low" in row else []
    parts += [row["path"]]
    parts += [f"({row['camera']})"] if is_live(row["path"]) and row["camera"] not in row["path"] else []
    parts += [f"at {row['seconds']:.2f} s"] if "seconds" in row else []
    parts += [row["time"]] if "time" in row else []
    parts += [f"{zone}: {people:.1f}" for zone, people in row.get("zones", {}).items() if people is not None]
    return "  ".join(parts)
