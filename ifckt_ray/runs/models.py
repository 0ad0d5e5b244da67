"""Finds the model file that a user's path refers to, for counting, exporting and `init`."""

from contextlib import suppress

from ifckt_ray.runs.folder import MODEL, RunFolder, SearchFolder, folder_at
from ifckt_ray.utils import Location, UserError, log


def find_model(given: Location) -> Location:
    """Return the file itself, or the winner of a run or search. A failed or unfinished one has no winner."""
    if given.reachable().is_file():
        return given
    folder = folder_at(given)
    run = folder.best if isinstance(folder, SearchFolder) else folder
    claimed = folder.claimed() is not None
    if claimed and not (folder.finished() and run.finished()):
        raise UserError(f"{given} has not finished with a model. Run its command again: it resumes, or says why not.")
    if run.finished() and (result := run.result()).winner is None:
        why = result.failure or f"The search stopped it at {result.stopped}."
        other = f" Or use its unadapted model, {run.unadapted.root}." if result.unadapted_score else ""
        raise UserError(f"{given} has no usable model. {why}{other}")
    for file in (run.model, SearchFolder(given).best.model):
        if file.is_file():
            return file
    if claimed:
        raise UserError(f"{run.model} is missing. Run the {folder.kind}'s command again to rebuild it.")
    raise UserError(f"{given}: no model there. Give a {MODEL}, or the folder of a finished run or search.")


def check_not_onnx(file: Location) -> None:
    """Refuse an exported model where the weights or the run are needed."""
    if file.name.lower().endswith(".onnx"):
        raise UserError(
            f"{file} is an ONNX file, which can only count. Give the run or the model.safetensors that it was "
            "exported from."
        )


def warn_unless_winner(file: Location) -> None:
    """Warn if the result beside a model file says that it failed, or that the unadapted model beat it."""
    run = RunFolder(file.parent)
    with suppress(UserError):  # a model file is enough by itself, whatever lies beside it
        if file == run.model and run.finished():
            result = run.result()
            if result.failure:
                log.warning(f"{file} is from a run that failed. {result.failure}")
            elif result.unadapted_wins and result.winner == "adapted":
                log.warning(
                    f"{file} scored worse than its unadapted model. To count with that, give {run.unadapted.root}."
                )


def warn_unless_trusted(file: Location, preset: str | None, warning: str | None) -> None:
    """Warn if a model's own provenance says that its counts cannot be trusted."""
    if warning:
        log.warning(f"{file}: {warning}")
    if preset == "smoke":
        log.warning(f"{file} was made with the smoke preset, which only checks a set-up. Do not rely on its counts.")
