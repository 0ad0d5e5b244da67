// Turn the mouse, a pen and fingers into edits of the points, and into zooming and panning.

// A press that slides fewer CSS pixels than this is a click. A point that the mouse has picked follows it sooner.
const [DRAG_FROM, DRAG_PICKED_FROM] = [12, 4];
const FINGER_REACH = 16;
const SAME_PLACE = 1.5; // a click this near a point marks no new head; a double click ends here too

const minus = (first, second) => first.map((value, axis) => value - second[axis]);
const distance = (first, second) => Math.hypot(...minus(first, second));

class Pointer {
  // `edit` is called with the frame's new points, once for each finished edit.
  constructor(viewer, edit) {
    this.viewer = viewer;
    this.edit = edit;
    this.down = new Map(); // the last spot of each pointer that is pressed
    this.press = null;
    this.pinch = null;
    this.erasing = false;
    const listen = (type, handle) => viewer.canvas.addEventListener(type, handle, { passive: false });
    listen("pointerdown", (event) => this.start(event));
    listen("pointermove", (event) => this.move(event));
    listen("pointerup", (event) => this.end(event));
    listen("pointercancel", () => this.cancel());
    listen("pointerleave", () => viewer.hoverAt(null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // a touchpad's pinch sets Ctrl
      viewer.zoomBy(Math.exp(-clamp(pixels, -300, 300) / 400), this.spotOf(event));
    });
  }

  spotOf(event) {
    const { left, top } = this.viewer.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  start(event) {
    const { viewer } = this;
    const [spot, mouse] = [this.spotOf(event), event.pointerType === "mouse"];
    this.down.set(event.pointerId, spot);
    viewer.canvas.setPointerCapture(event.pointerId);
    if (this.down.size > 1) return this.startPinch();
    const erases = this.erasing || event.button === 2 || event.ctrlKey; // Ctrl and a click is a Mac's right click
    const pans = event.shiftKey || event.button === 1;
    const index = pans ? -1 : viewer.pointAt(spot, erases && !mouse ? FINGER_REACH : REACH);
    const slack = mouse && index >= 0 && !erases ? DRAG_PICKED_FROM : DRAG_FROM;
    this.press = { spot, index, erases, slack, points: viewer.points, dragged: event.button === 1 };
  }

  move(event) {
    const { viewer, press } = this;
    const [spot, last] = [this.spotOf(event), this.down.get(event.pointerId)];
    if (event.pointerType !== "touch") viewer.hoverAt(spot);
    if (!last) return;
    if (press) {
      press.dragged ||= distance(spot, press.spot) >= press.slack;
      if (!press.dragged) return;
      if (press.index < 0 || press.erases) viewer.panBy(minus(spot, last));
      else {
        press.grip ??= minus(press.spot, viewer.toSpot(press.points[press.index]));
        viewer.show(press.points.with(press.index, this.inFrame(viewer.toPoint(minus(spot, press.grip)))));
      }
    }
    this.down.set(event.pointerId, spot);
    if (this.pinch) {
      const { middle, gap } = this.fingers();
      viewer.hold(this.pinch.point, middle, this.pinch.zoomPerGap * gap);
    }
  }

  // The point between two fingers stays between them, so they pan and zoom at once.
  startPinch() {
    this.dropPress();
    const { middle, gap } = this.fingers();
    this.pinch = { point: this.viewer.toPoint(middle), zoomPerGap: this.viewer.zoom / gap };
  }

  fingers() {
    const [first, second] = this.down.values();
    return { middle: first.map((value, axis) => (value + second[axis]) / 2), gap: Math.max(1, distance(first, second)) };
  }

  // A click ends here, and not in the `click` event: browsers drop that for some taps, and join quick ones.
  end(event) {
    const { press, viewer } = this;
    this.down.delete(event.pointerId);
    this.press = this.pinch = null;
    if (!press) return;
    if (viewer.points !== press.points) this.edit(viewer.points);
    else if (press.dragged) return;
    else if (press.erases) this.remove(press.index);
    else this.add(press.spot);
  }

  add(spot) {
    const { viewer } = this;
    const point = viewer.toPoint(spot);
    if (viewer.pointAt(spot, SAME_PLACE) < 0 && isWithin(point, viewer.size)) {
      this.edit([...viewer.points, this.inFrame(point)]);
    }
  }

  remove(index) {
    if (index >= 0) this.edit(this.viewer.points.toSpliced(index, 1));
  }

  // Give up the press, and put a point that was being dragged back.
  dropPress() {
    if (this.press) this.viewer.show(this.press.points);
    this.press = null;
  }

  cancel() {
    this.dropPress();
    this.pinch = null;
    this.down.clear();
  }

  // Return the nearest point within the frame, to a tenth of a pixel.
  inFrame(point) {
    return point.map((value, axis) => Math.round(10 * clamp(value, 0, this.viewer.size[axis])) / 10);
  }
}
