// Turn the mouse, a pen and fingers into edits of the points, and into zooming and panning.

const DRAG_FROM = 4; // a press that moves fewer CSS pixels than this is a click

const minus = (first, second) => first.map((value, axis) => value - second[axis]);

class Pointer {
  // `edit` is called with the frame's new points, once for each finished edit.
  constructor(viewer, edit) {
    this.viewer = viewer;
    this.edit = edit;
    this.down = new Map(); // the last spot of each pointer that is pressed
    this.press = null;
    const listen = (type, handle) => viewer.canvas.addEventListener(type, handle, { passive: false });
    listen("pointerdown", (event) => this.start(event));
    listen("pointermove", (event) => this.move(event));
    listen("pointerup", (event) => this.end(event));
    listen("pointercancel", () => this.cancel());
    listen("pointerleave", () => this.highlight(-1));
    listen("click", (event) => this.click(event));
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
    const spot = this.spotOf(event);
    if (this.down.size) this.dropPress();
    else {
      const index = event.shiftKey || event.button === 1 ? -1 : this.viewer.pointAt(spot);
      this.press = { spot, index, points: this.viewer.points, dragged: false };
    }
    this.down.set(event.pointerId, spot);
    this.viewer.canvas.setPointerCapture(event.pointerId);
  }

  move(event) {
    const { viewer, press } = this;
    const [spot, last] = [this.spotOf(event), this.down.get(event.pointerId)];
    if (!last) return this.highlight(event.shiftKey ? -1 : viewer.pointAt(spot));
    if (this.down.size > 1) this.pinch(event.pointerId, last, spot);
    else if (press) {
      const shift = minus(spot, press.spot);
      press.dragged ||= Math.hypot(...shift) >= DRAG_FROM;
      if (!press.dragged) return;
      if (press.index < 0) viewer.panBy(minus(spot, last));
      else {
        press.grip ??= minus(press.spot, viewer.toSpot(press.points[press.index]));
        viewer.show(press.points.with(press.index, this.inFrame(viewer.toPoint(minus(spot, press.grip)))));
      }
    }
    this.down.set(event.pointerId, spot);
  }

  pinch(id, last, spot) {
    const [, other] = [...this.down].find(([key]) => key !== id);
    this.viewer.zoomBy(Math.hypot(...minus(spot, other)) / Math.hypot(...minus(last, other)) || 1, other);
  }

  end(event) {
    const { press } = this;
    this.down.delete(event.pointerId);
    this.press = null;
    this.clicked = press && !press.dragged ? press : null;
    if (press?.dragged && press.index >= 0) this.edit(this.viewer.points);
    else if (this.clicked && event.button === 2) this.remove(press.index);
  }

  // The second half of a double click is ignored, or it would undo the first.
  click(event) {
    const press = this.clicked;
    this.clicked = null;
    if (!press || event.detail > 1) return;
    if (press.index >= 0) return this.remove(press.index);
    const point = this.viewer.toPoint(press.spot);
    if (point.every((value, axis) => value >= 0 && value <= this.viewer.size[axis])) {
      this.edit([...this.viewer.points, this.inFrame(point)]);
    }
  }

  remove(index) {
    if (!this.viewer.points[index]) return;
    this.highlight(-1);
    this.edit(this.viewer.points.toSpliced(index, 1));
  }

  // Give up the press, and put a point that was being dragged back.
  dropPress() {
    if (this.press) this.viewer.show(this.press.points);
    this.press = null;
  }

  cancel() {
    this.dropPress();
    this.down.clear();
  }

  highlight(index) {
    if (index === this.viewer.active) return;
    this.viewer.active = index;
    this.viewer.canvas.style.cursor = index < 0 ? "" : "pointer";
    this.viewer.redraw();
  }

  // Return the nearest point within the frame, to a tenth of a pixel.
  inFrame(point) {
    return point.map((value, axis) => Math.round(10 * clamp(value, 0, this.viewer.size[axis])) / 10);
  }
}
