"""The outputs of ``ifckt predict``. A new one is a file in this folder, and a line in `SINKS`."""

from ifckt_ray.inference.sinks import base, database, metrics, mqtt, page, pictures, table, terminal

SINKS: list[type[base.Sink]] = [
    pictures.PictureSink,  # before the table, so that a row means that its map was written
    page.PageSink,  # before the table, so that it is checked before the table changes
    metrics.MetricsSink,  # before the table and the history, so that a port in use is found before they change
    database.DatabaseSink,  # before the table, whose stored rows count if both have some
    table.TableSink,
    mqtt.MqttSink,
    terminal.TerminalSink,  # last, so that a row is stored before it is sent or printed
]
