"""``ifckt label``"""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Device, Fps, Model, Replace
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location, number_of


def command(
    model: Model,
    footage: Annotated[
        str, Argument(metavar="FRAMES", help="A video, a folder of videos or frames, or an ingested data set")
    ],
    out: Annotated[str, Argument(metavar="OUT", help="A new folder for the chosen frames and the page")],
    frames: Annotated[int, Option(metavar="N", min=1, help="How many frames to label in all")] = 25,
    val: Annotated[
        int | None, Option(metavar="N", min=0, help="How many of them are for validation; by default 9 of 25")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another number draws other frames")] = 0,
    fps: Fps = FPS,
    device: Device = None,
    replace: Replace = False,
) -> None:
    """Choose a few frames to label, and write a page on which to click their heads."""
    from ifckt_ray.commands.label.prepare import Request, prepare_labelling

    request = Request(frames, val, seed, fps, device, replace)
    done = prepare_labelling(Location.of(model), Location.of(footage), Location.of(out), request)
    print(f"Chose {number_of(done.train, 'frame')} for training and {done.val} for validation.\n")
    print(f"1. {'Download and open' if done.page.remote else 'Open'} in a browser: {done.page}")
    print("2. Mark every head, and press Save.")
    print(f"3. Move the saved file from your downloads to {done.points}")
    print(f"4. Run: {done.then}")
