"""A published object detector, through transformers. It is asked only about people."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download, try_to_load_from_cache
from PIL import Image

from ifckt_ray.utils import UserError

PIXELS = 480_000
"""A detector sees every picture at this area. Twice the area costs twice the time."""
MIN_CONFIDENCE = 0.05
_PERSON = ("person", "pedestrian", "people", "human")
_NEEDED = ("model.safetensors", "config.json", "preprocessor_config.json")
_FILES = ["*.json", "*.safetensors"]


class PersonDetector:
    def __init__(self, name: str, device: torch.device) -> None:
        """Load a model by its name on the Hugging Face hub, or from a folder."""
        import transformers  # it takes seconds to import

        folder = detector_folder(name)
        with _explained(name), _quiet(transformers.logging), torch.random.fork_rng(devices=[]):
            self._processor: Any = transformers.AutoImageProcessor.from_pretrained(folder)
            self._model: Any = transformers.AutoModelForObjectDetection.from_pretrained(folder)
        self._model.eval().to(device, memory_format=torch.channels_last)
        self._classes = [label for label, text in self._model.config.id2label.items() if text.lower() in _PERSON]
        if not self._classes:
            raise UserError(f"teacher.detector: {name} has no class named {_PERSON[0]}. Choose one trained on COCO.")

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> np.ndarray:
        """Return [n, 5]: each person's left, top, right and bottom, as fractions of the image, and a confidence."""
        inputs = self._processor(images=image, return_tensors="pt", **self._size(image))
        outputs = self._model(**inputs.to(self._model.device))
        found = self._processor.post_process_object_detection(outputs, MIN_CONFIDENCE, [(1, 1)])[0]
        rows = torch.cat([found["boxes"].clamp(0, 1), found["scores"][:, None]], dim=1).float().cpu().numpy()
        has_area = (rows[:, 2:4] > rows[:, :2]).all(1)
        return rows[np.isin(found["labels"].cpu().numpy(), self._classes) & has_area]

    def _size(self, image: Image.Image) -> dict[str, Any]:
        """A model that was trained on one fixed size keeps that size."""
        if self._processor.size.get("shortest_edge") is None:
            return {}
        factor = (PIXELS / (image.width * image.height)) ** 0.5
        return {"size": {"height": round(factor * image.height), "width": round(factor * image.width)}}


def detector_folder(name: str) -> str:
    """Return the folder of a detector's files. The hub is asked only if they are not on disk."""
    if Path(name).is_dir():
        return name
    with suppress(ValueError):  # the name is a path
        files = [try_to_load_from_cache(name, file) for file in _NEEDED]
        if all(isinstance(file, str) for file in files):
            return str(Path(str(files[0])).parent)
    with _explained(name):
        return snapshot_download(name, allow_patterns=_FILES)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client does not wrap its HTTP library's errors
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"teacher.detector: cannot load {name} as an object detector ({cause}). Check the name. Or download it "
            "elsewhere and set teacher.detector=FOLDER, as docs/troubleshooting.md shows."
        ) from None


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hide transformers' progress bar, and its report on the batch-norm counters that it leaves out."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
