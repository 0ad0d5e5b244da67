"""Migrations from each version of a stored format to the next. They run on reading, and do not change the file."""

import json
from typing import Any

Content = dict[str, Any]


def data_set_1(old: Content) -> Content:
    """Migrate a data set. Version 1 does not record its origin, and hashes the regions with the labels."""
    splits = {
        name: split | {"regions_sha256": split["labels_sha256"] if split["regions"] else ""}
        for name, split in old["splits"].items()
    }
    return old | {"splits": splits, "origin": None, "copied_by_run": False}


def model_1(old: Content) -> Content:
    """Migrate a model. Version 1 is the spec alone: it implies these constants, and timm says whether to normalise."""
    counting = {"normalise_maps": None, "flat_cells": 5, "flat_levels": 3, "tile": 1024, "tile_margin": 256}
    provenance = {"preset": "smoke" if old["encoder"] == "test_resnet" else None}  # no other preset had that encoder
    return {"spec": old | counting, "provenance": provenance, "sha256": None}


def folder_1(old: Content) -> Content:
    """Migrate a claim. Version 1 omits who chose the preset; the hardware can only have chosen `cpu` or `gpu`."""
    return old | {"preset_by_hardware": old["experiment"]["preset"] in ("cpu", "gpu")}


BEFORE_TEACHERS: Content = {"model.frozen": False, "data.views": None, "teacher.encoders": [], "train.dropout": 0}
"""The keys that version 3 of a claim added, with the values that mean what earlier versions did."""


def folder_2(old: Content) -> Content:
    """Migrate a claim. Version 2 does not say which settings the user chose, so any may be its release's default."""
    return old | {"experiment": BEFORE_TEACHERS | old["experiment"], "chosen": []}


def run_result_1(old: Content) -> Content:
    """Migrate a run result. In version 1 the run's own model always wins, even if the unadapted one scores better."""
    usable, adapted = old["score"] and not old["failure"], old["variant"] != "no-adapt"
    winner = ("adapted" if adapted else "unadapted") if usable else None
    return old | {"winner": winner, "adapted_score": old["score"] if usable and adapted else None}


def search_result_1(old: Content) -> Content:
    scores = [trial["score"] for trial in old["trials"] if trial["score"] and not trial["failure"]]
    best = min(scores, key=lambda score: score["value"], default=None)
    return old | {"winner": "unadapted" if old["variant"] == "no-adapt" else "adapted", "adapted_score": best}


def training_state_1(old: Content) -> Content:
    """Migrate a state. Version 1 has a field for each part of stage II's state, and whole optimiser state dicts."""
    stage_two = {name: old.pop(name) for name in ("teacher", "confident", "mean_teacher", "totals")}
    objective = {name: value for name, value in stage_two.items() if value is not None}
    optimizers = {name: old[name]["state"] for name in ("optimizer", "critic_optimizer")}
    return {"objective": objective} | old | optimizers


def training_state_2(old: Content) -> Content:
    """Migrate a state. Up to version 2, stage II labelled crops as it drew them, and ranked other frames."""
    objective = {name: value for name, value in old["objective"].items() if name != "confident"}
    return old | {"objective": objective, "scales": {"scale": old.get("scale", 1)}, "earlier_recipe": True}


BEFORE_VERSION_5: Content = {
    "model.light": False,
    "teacher.settings": None,
    "teacher.extra": [],
    "method.keep_aligning": True,
    "method.gamma0": 1,
    "data.rescale": 1,
    "data.camera_zoom": 1,
    "data.degrade": 0,
    **{f"method.{stage}_objective": None for stage in ("warmup", "stage1", "stage2")},
}
"""The keys that version 5 of a claim added, with the values that mean what earlier versions did."""


def folder_4(old: Content) -> Content:
    """Migrate a claim. Up to version 4, a run could do without teachers, and then did not fix their steps."""
    experiment = {key: value for key, value in old["experiment"].items() if (key, value) != ("teacher.steps", None)}
    return old | {"experiment": BEFORE_VERSION_5 | experiment}


def scores_4(old: Any) -> Any:
    """Migrate every score in a result or a model. Up to version 4, a run without teachers had another judge."""
    if isinstance(old, list):
        return [scores_4(one) for one in old]
    if not isinstance(old, dict):
        return old
    if old.get("reverse_error") is None:
        return {key: scores_4(value) for key, value in old.items()}
    label_free = old["source_error"] + 4 * old["target_inconsistency"] + old["reverse_error"]
    made_of = "target_mae" if old["made_of"] == "target_mae" else "target_error"
    return old | {"target_error": label_free, "made_of": made_of, "judge": "consistency and reverse validation"}


def onnx_4(old: Content) -> Content:
    """Migrate the metadata of an ONNX file. Up to version 4, its graph can only run whole, so nothing is tiled."""
    max_size, calibration = int(old["max_size"]), json.loads(old.get("calibration", "null"))
    counting = {"max_size": max_size, "tile": 8 * max_size, "calibration": calibration}
    return old | {"counting": json.dumps(counting), "checksum": None}


def unchanged(old: Content) -> Content:
    """Return the content as it is, for a version that only adds fields with defaults."""
    return old
