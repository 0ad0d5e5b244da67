"""How often a frame's status is right, on real cameras and on their frames with made-up faults. It needs no network.

    python -m benchmarks.status DATA [--split train]

DATA is as for `benchmarks.accuracy`. A camera's reference is learned from its train frames, and its test frames are
judged. With ``--split train``, each quarter of the train frames is judged by the other three.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np
import typer
from PIL import Image

from benchmarks import faulty_cameras as faults
from ifckt_ray.data.picture import Still
from ifckt_ray.inference.glance import Glance
from ifckt_ray.inference.status import Judge
from ifckt_ray.teaching.references import FRAMES, reference_of

MALL_TRAIN = "seq_000800.jpg"
HALL_TEXTS = ((30, 20, 680, 75), (690, 500, 970, 560))
"""The hall's camera writes its clock and its name here. They stay sharp, bright and in place whatever goes wrong."""
FAULTS = (faults.panned, faults.zoomed, faults.rolled, faults.turned_away, faults.defocused, faults.darkened)
HARMLESS = (faults.shaken, faults.at_dusk, faults.brightened, faults.as_sub_stream)
FOLDS, STRETCH = 4, 2


def main(data: Path, split: Literal["train", "test"] = "test") -> None:
    crowds = sorted(next(data.glob("shanghaitech/part_A*")).glob(f"{split}_data/images/*.jpg"))
    changes: dict[str, faults.Change] = {"ordinary": lambda frame, rng: frame}
    changes |= {change.__name__: change for change in HARMLESS}
    changes["crowded"] = lambda frame, rng: faults.crowded(frame, rng, _read(crowds[rng.integers(len(crowds))]))
    changes |= {change.__name__: change for change in FAULTS}
    for camera, (train, test) in _cameras(data).items():
        used = changes if camera in ("hall", "mall", "bus") else {"ordinary": changes["ordinary"]}
        statuses, seconds, rng = defaultdict[str, Counter[str]](Counter), [], np.random.default_rng(0)
        for judge, file in _judged(train, test if split == "test" else None):
            frame = _read(file)
            for name, change in used.items():
                changed = change(frame, rng)
                for box in HALL_TEXTS if camera == "hall" and changed.size == frame.size else ():
                    changed.paste(frame.crop(box), box)
                start = time.process_time()
                statuses[name][judge(Glance.of(Still(changed)), changed.size)] += 1
                seconds.append(time.process_time() - start)
        print(f"{camera}: {1000 * median(seconds):.1f} ms a frame")
        for name, found in statuses.items():
            print(f"  {name:14}{found.total() - found['ok']:4} of {found.total():3} not ok   {dict(found)}")


def _cameras(data: Path) -> dict[str, tuple[list[Path], list[Path]]]:
    folders = {"hall": "lecture_hall", "bus": "bus_station", "street": "shop_street", "drone": "thermal_drone"}
    found = {
        camera: (sorted((data / folder).glob("train/*.jpg")), sorted((data / folder).glob("test/*.jpg")))
        for camera, folder in folders.items()
    }
    mall = sorted(data.glob("mall/frames/*.jpg"))
    found["mall"] = [one for one in mall if one.name <= MALL_TRAIN], [one for one in mall if one.name > MALL_TRAIN]
    return found


def _judged(train: list[Path], test: list[Path] | None) -> Iterator[tuple[Callable[..., str], Path]]:
    """Pair each frame with a judge that has not seen it. The judge knows the camera only by its view and its size."""
    assert len(train) <= FRAMES, "a model would learn from only some of these"
    size, glances = _read(train[0]).size, [Glance.of(Still(_read(file))) for file in train]
    folds = np.arange(len(train)) // STRETCH % FOLDS
    for fold in [None] if test else range(FOLDS):
        reference = reference_of(".", size, [one for one, own in zip(glances, folds, strict=True) if own != fold])
        assert reference
        print(f"The reference takes {len(reference.model_dump_json()):,} bytes for {len(reference.views)} views.")
        judge = partial(Judge([reference]).status, name=None)
        yield from ((judge, file) for file in test or [train[place] for place in np.flatnonzero(folds == fold)])


def _read(file: Path) -> Image.Image:
    return Image.open(file).convert("RGB")


if __name__ == "__main__":
    typer.run(main)
