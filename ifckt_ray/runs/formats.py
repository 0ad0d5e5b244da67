"""The version of every stored format. A change to what one holds raises its number and adds a migration."""

import json
from dataclasses import dataclass
from typing import Any

from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location


@dataclass(frozen=True)
class Format:
    kind: str
    version: int

    def stamp(self, content: dict[str, Any]) -> dict[str, Any]:
        return {"kind": f"ifckt {self.kind}", "version": self.version, **content}

    def unstamp(self, stored: Any, file: Location) -> dict[str, Any]:
        """The content, if it is of this kind and this release can read it."""
        if not isinstance(stored, dict) or stored.get("kind") != f"ifckt {self.kind}":
            raise UserError(f"{file} is not an ifckt {self.kind}.")
        if stored.get("version") != self.version:
            raise UserError(
                f"{file} is in version {stored.get('version')} of the {self.kind} format, and this release "
                f"reads version {self.version}. Upgrade ifckt_ray."
            )
        return {key: value for key, value in stored.items() if key not in ("kind", "version")}

    def dumps(self, content: dict[str, Any]) -> str:
        return json.dumps(self.stamp(content), indent=2, allow_nan=False) + "\n"

    def read(self, file: Location) -> dict[str, Any]:
        try:
            return self.unstamp(json.loads(file.read()), file)
        except ValueError as error:
            raise UserError(f"{file} is damaged, or is not an ifckt {self.kind}: {error}") from None


DATA_SET = Format("data set", 1)
MODEL = Format("model", 1)
ONNX = Format("ONNX model", 1)
CHECKPOINT = Format("checkpoint", 1)
STAGE = Format("shared stage", 1)
"""Part of a stage's key. Raise it also when a stage comes to train otherwise, so that older ones are not reused."""
FOLDER = Format("output folder", 1)
LEASE = Format("lease", 1)
EVIDENCE = Format("evidence", 1)
TRIAL = Format("trial", 1)
RUN_RESULT = Format("run result", 1)
SEARCH_RESULT = Format("search result", 1)
