"""From each stored format's older versions to the next. They run as a file is read, and leave the file as it is."""

from typing import Any

Content = dict[str, Any]


def data_set_1(old: Content) -> Content:
    """Version 1 did not record where a data set came from, and hashed the regions with the labels."""
    splits = {
        name: split | {"regions_sha256": split["labels_sha256"] if split["regions"] else ""}
        for name, split in old["splits"].items()
    }
    return old | {"splits": splits, "origin": None, "copied_by_run": False}


def model_1(old: Content) -> Content:
    """Version 1 was the spec alone. These were constants in the code, which asked timm whether to normalise."""
    counting = {"normalise_maps": None, "flat_cells": 5, "flat_levels": 3, "tile": 1024, "tile_margin": 256}
    provenance = {"preset": "smoke" if old["encoder"] == "test_resnet" else None}  # no other preset had that encoder
    return {"spec": old | counting, "provenance": provenance, "sha256": None}


def folder_1(old: Content) -> Content:
    """Version 1 did not record who chose the preset, but the hardware can only have chosen these two."""
    return old | {"preset_by_hardware": old["experiment"]["preset"] in ("cpu", "gpu")}


def run_result_1(old: Content) -> Content:
    """Version 1 always handed out the run's own model, even if the unadapted one scored better."""
    usable, adapted = old["score"] and not old["failure"], old["variant"] != "no-adapt"
    winner = ("adapted" if adapted else "unadapted") if usable else None
    return old | {"winner": winner, "adapted_score": old["score"] if usable and adapted else None}


def search_result_1(old: Content) -> Content:
    scores = [trial["score"] for trial in old["trials"] if trial["score"] and not trial["failure"]]
    best = min(scores, key=lambda score: score["value"], default=None)
    return old | {"winner": "unadapted" if old["variant"] == "no-adapt" else "adapted", "adapted_score": best}


def training_state_1(old: Content) -> Content:
    """Version 1 had a field for each part of stage II's state, and kept whole state dicts of the optimisers."""
    stage_two = {name: old.pop(name) for name in ("teacher", "confident", "mean_teacher", "totals")}
    objective = {name: value for name, value in stage_two.items() if value is not None}
    optimizers = {name: old[name]["state"] for name in ("optimizer", "critic_optimizer")}
    return {"warmup_network": old.pop("warmed"), "objective": objective} | old | optimizers


def unchanged(old: Content) -> Content:
    """For a version that only adds fields with defaults."""
    return old
