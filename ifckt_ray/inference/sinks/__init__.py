"""The outputs of ``ifckt predict``. A new one is a file in this folder, and a line in `SINKS`."""

from ifckt_ray.inference.sinks import base, page, pictures, table, terminal

SINKS: list[type[base.Sink]] = [
    pictures.PictureSink,  # before the table, so that a row means that its map was written
    page.PageSink,  # before the table, so that it is checked before the table changes
    table.TableSink,
    terminal.TerminalSink,  # last, so that a row is stored before it is printed
]
