"""Use the page as a person does: find things by their colour on the screen, and act there."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.utils import Location

RED, BLUE, DOT = (255, 0, 0), (0, 0, 255), (255, 210, 63)
MARKS = {RED: (31, 22), BLUE: (90, 55)}
SIZE = (120, 80)

_DRAWN = """async (key) => {
    if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    const canvas = document.querySelector("canvas");
    do await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    while (!canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data[3]);
    return canvas.toDataURL();
}"""


def marked():
    """A grey picture with a small square of each colour in `MARKS`, centred on its point."""
    image = Image.new("RGB", SIZE, (128, 128, 128))
    for colour, (x, y) in MARKS.items():
        image.paste(colour, (x - 3, y - 3, x + 3, y + 3))
    return image


def near(*colours):
    return [pytest.approx(MARKS[colour], abs=0.5) for colour in colours]


def labels_in(folder):
    """What the product's reader finds: the points of each labelled frame."""
    labels = RawData.open(Location.of(folder)).read_labels()
    return {name: getattr(label, "points", label).tolist() for name, label in labels.items()}


class Tab:
    def __init__(self, page, folder):
        self.page, self.folder, self.mouse = page, folder, page.mouse
        self.devtools = page.context.new_cdp_session(page)

    def pixels(self, key=None):
        """The drawing. A `key` is pressed first, so that no refresh of the screen lies between that and the wait."""
        content = base64.b64decode(self.page.evaluate(_DRAWN, key).partition(",")[2])
        return np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).astype(int)

    def find(self, colour, key=None):
        """The middle of what has this colour, in the window."""
        rows, columns = np.nonzero(abs(self.pixels(key) - colour).max(2) < (20 if colour == DOT else 90))
        box = self.page.locator("canvas").bounding_box()
        return np.array([box["x"] + columns.mean() + 0.5, box["y"] + rows.mean() + 0.5])

    def click(self, colour):
        self.mouse.click(*(spot := self.find(colour)))
        return spot

    def drag(self, start, end):
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end, steps=2)
        self.mouse.up()

    def touch(self, *moments):
        """Put fingers on the spots of the first moment, move them through the others, and lift them."""
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, spots in zip(kinds, [*moments, []], strict=True):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(spots)]
            self.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def text(self, id):
        return self.page.locator(f"#{id}").inner_text()

    def save(self):
        """Save, move the file where the page says, and read it as the product does."""
        with self.page.expect_download() as download:
            self.press("Control+s")
        place = self.page.locator("#notice code").first.text_content()
        assert (place, download.value.suggested_filename) == (str(self.folder / "points.csv"), "points.csv")
        download.value.save_as(place)
        return labels_in(self.folder)

    def load(self, text, answer=None):
        self.press("Escape")
        self.page.locator("#file").set_input_files({"name": "p.csv", "mimeType": "text/csv", "buffer": text.encode()})
        if answer:
            self.button(answer)
        self.page.locator("#notice").wait_for()
        return self.text("message")
