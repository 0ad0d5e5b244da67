"""The one clock by which a page shows all of its times."""

from datetime import UTC, datetime, timedelta, timezone

_EPOCH = datetime(1970, 1, 1)


class PageClock:
    """It keeps one offset from UTC, so that cameras can share an axis, and no hour comes twice in autumn."""

    def __init__(self, is_live: bool = False) -> None:
        self.zone: timezone | None = None
        """This machine's zone now, for live cameras. Otherwise that of the first time that states one."""
        self.has_unzoned = False
        """Whether some times state no zone. They are shown as they are."""
        if is_live:
            self.now()

    def position(self, time: str) -> float:
        """Return the seconds from 1970 to a time in ISO 8601, as this clock shows both."""
        found = datetime.fromisoformat(time)
        if found.tzinfo is None:
            self.has_unzoned = True
            return (found - _EPOCH).total_seconds()
        if not self.zone:  # UTC says nothing of the place, so use this machine's zone
            local = found.astimezone() if found.tzinfo == UTC else found
            self.zone = timezone(local.utcoffset() or timedelta())
        return (found.astimezone(self.zone).replace(tzinfo=None) - _EPOCH).total_seconds()

    def now(self) -> float:
        return self.position(datetime.now(UTC).isoformat())


def time_at(position: float) -> datetime:
    return _EPOCH + timedelta(seconds=position)
