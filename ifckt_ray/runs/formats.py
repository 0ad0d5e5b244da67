"""The version of every stored format. A change to what one holds adds a migration, which raises its version."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ifckt_ray.runs import migrations
from ifckt_ray.runs.migrations import Content
from ifckt_ray.utils import Location, UserError

T = TypeVar("T")

__version__ = "0.2.0"
"""The release, as in pyproject.toml. Model files record it, also when this runs from a clone that is not installed."""

MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
"""The errors that parsing, migrating or validating raises on content that this package did not write."""


@dataclass(frozen=True)
class Format:
    kind: str
    migrations: tuple[Callable[[Content], Content], ...] = ()
    """The migrations in order: from version 1 to 2, from 2 to 3, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stamp(self, content: Content) -> Content:
        return {"kind": f"ifckt {self.kind}", "version": self.version, **content}

    def unstamp(self, stored: Any, file: Location) -> Content:
        """Return the content, migrated to the current version. Refuse another kind of file, or a newer version."""
        if not isinstance(stored, dict) or stored.get("kind") != f"ifckt {self.kind}":
            raise UserError(f"{file} is not an ifckt {self.kind}.")
        if stored.get("version") not in range(1, self.version + 1):
            raise UserError(
                f"{file} is in version {stored.get('version')} of the {self.kind} format, and this release "
                f"reads up to version {self.version}. Upgrade ifckt_ray."
            )
        content = {key: value for key, value in stored.items() if key not in ("kind", "version")}
        for migrate in self.migrations[stored["version"] - 1 :]:
            content = migrate(content)
        return content

    def dumps(self, content: Content) -> str:
        return json.dumps(self.stamp(content), indent=2, allow_nan=False) + "\n"

    def read(self, file: Location, build: Callable[..., T]) -> T:
        """Read a JSON file, and pass its fields to `build` as keywords."""
        try:
            return build(**self.unstamp(json.loads(file.read()), file))
        except MALFORMED as error:
            detail = str(error).partition("\n")[0]
            raise UserError(f"{file} is damaged, or is not an ifckt {self.kind} ({detail}). Move it away.") from None


DATA_SET = Format("data set", (migrations.data_set_1, migrations.unchanged))
MODEL = Format("model", (migrations.model_1, *[migrations.unchanged] * 2, migrations.scores_4))
ONNX = Format("ONNX model", (*[migrations.unchanged] * 3, migrations.onnx_4))
CHECKPOINT = Format("checkpoint", (migrations.training_state_1, migrations.training_state_2))
STAGE = Format("shared stage", CHECKPOINT.migrations)
FOLDER = Format("output folder", (migrations.folder_1, migrations.folder_2, migrations.unchanged, migrations.folder_4))
LEASE = Format("lease")
EVIDENCE = Format("evidence", (migrations.unchanged, migrations.unchanged))
TRIAL = Format("trial", (migrations.unchanged,) * 2)
RUN_RESULT = Format("run result", (migrations.run_result_1, *[migrations.unchanged] * 2, migrations.scores_4))
SEARCH_RESULT = Format("search result", (migrations.search_result_1, *[migrations.unchanged] * 2, migrations.scores_4))
RECEIPT = Format("table receipt", (migrations.unchanged,))
JOURNAL = Format("journal of live rows")
HISTORY = Format("history")
MIRROR = Format("record of unsent rows")
