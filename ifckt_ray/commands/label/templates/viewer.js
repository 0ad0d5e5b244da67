// Draw a frame and its points on the canvas, and keep the zoom and the pan.
// A "spot" is [x, y] on the canvas, in CSS pixels. A "point" is [x, y] in the frame's own pixels.

const MAX_SCALE = 32;
const REACH = 8; // a point is hit from this many CSS pixels away

class Viewer {
  constructor(canvas) {
    this.canvas = canvas;
    this.size = [1, 1];
    this.points = [];
    this.layers = [];
    this.hidden = false;
    this.hover = null; // the spot of the mouse or the pen
    this.zoom = 1; // 1 shows the whole frame
    this.centre = [0.5, 0.5];
    // Draw at once. Otherwise the old drawing is stretched over the new size for a moment, and a click misses its head.
    new ResizeObserver(() => {
      this.look(this.zoom, this.centre);
      this.draw();
    }).observe(canvas);
  }

  // Show another frame, whole. `sources` holds the URIs of its picture and of the shade outside its region.
  open(size, sources) {
    this.size = size;
    this.layers = [[sources.frame, 1], [sources.shade, 0.65]]
      .filter(([source]) => source)
      .map(([src, opacity]) => ({ image: Object.assign(new Image(), { src, onload: () => this.redraw() }), opacity }));
    this.fit();
  }

  show(points) {
    this.points = points;
    this.redraw();
  }

  fit() {
    this.look(1, this.size.map((length) => length / 2));
  }

  // Set the zoom, and the point at the middle of the canvas. Part of the frame always stays in view.
  look(zoom, centre) {
    const { width, height } = this.canvas.getBoundingClientRect();
    this.box = [width, height];
    this.fitted = 0.98 * Math.min(this.box[0] / this.size[0], this.box[1] / this.size[1]);
    this.zoom = clamp(zoom, 1, Math.max(4, MAX_SCALE / this.fitted));
    this.scale = this.zoom * this.fitted;
    this.centre = centre.map((value, axis) => clamp(value, 0, this.size[axis]));
    this.redraw();
  }

  // Zoom so that what is under `spot` stays there.
  zoomBy(factor, spot = this.box.map((length) => length / 2)) {
    if (factor < 1 && this.zoom * factor <= 1) return this.fit();
    this.hold(this.toPoint(spot), spot, this.zoom * factor);
  }

  // Set the zoom, and pan so that `point` is at `spot`.
  hold(point, spot, zoom) {
    this.look(zoom, this.centre);
    this.panBy(this.toSpot(point).map((value, axis) => spot[axis] - value));
  }

  panBy(shift) {
    this.look(this.zoom, this.centre.map((value, axis) => value - shift[axis] / this.scale));
  }

  toPoint(spot) {
    return spot.map((value, axis) => this.centre[axis] + (value - this.box[axis] / 2) / this.scale);
  }

  toSpot(point) {
    return point.map((value, axis) => this.box[axis] / 2 + (value - this.centre[axis]) * this.scale);
  }

  // Return the index of the nearest visible point within `reach` of `spot`, or -1.
  pointAt(spot, reach = REACH) {
    if (this.hidden || !spot) return -1;
    const [x, y] = this.toPoint(spot);
    let [nearest, least] = [-1, (reach / this.scale) ** 2];
    this.points.forEach((point, index) => {
      const distance = (point[0] - x) ** 2 + (point[1] - y) ** 2;
      if (distance <= least && isWithin(this.toSpot(point), this.box)) [nearest, least] = [index, distance];
    });
    return nearest;
  }

  // The index of the point under the mouse, or -1. It is never stored, since a zoom or an edit changes it.
  get picked() {
    return this.pointAt(this.hover);
  }

  hoverAt(spot) {
    const before = this.picked;
    this.hover = spot;
    if (this.picked !== before) this.redraw();
  }

  // Draw at most once for each refresh of the screen, however many events arrive.
  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      this.draw();
    });
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    [this.canvas.width, this.canvas.height] = this.box.map((length) => Math.round(length * devicePixelRatio));
    pen.scale(this.canvas.width / this.box[0], this.canvas.height / this.box[1]);
    for (const { image, opacity } of this.layers.filter((layer) => layer.image.naturalWidth)) {
      pen.globalAlpha = opacity;
      pen.drawImage(image, ...this.toSpot([0, 0]), ...this.size.map((length) => length * this.scale));
    }
    pen.globalAlpha = 1;
    if (this.hidden) return;
    const spots = this.points.map((point) => this.toSpot(point));
    const visible = spots.filter((spot) => spot.every((value, axis) => value > -REACH && value < this.box[axis] + REACH));
    // Dots shrink in a dense crowd, so that they do not cover it. Copying one drawn dot is faster than drawing each.
    const dot = drawDot(clamp(70 / Math.sqrt(visible.length + 1), 2.5, 4.5), "#ffd23f");
    const stamp = (image, [x, y]) => {
      const width = image.width / devicePixelRatio;
      pen.drawImage(image, x - width / 2, y - width / 2, width, width);
    };
    for (const spot of visible) stamp(dot, spot);
    // A ring, which leaves the heads beside the point visible.
    if (this.picked >= 0) stamp(drawDot(REACH - 1, "transparent", "#fff"), spots[this.picked]);
  }
}

function drawDot(radius, colour, outline = "#000") {
  const side = Math.ceil(2 * (radius + 1) * devicePixelRatio);
  const dot = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const pen = Object.assign(dot.getContext("2d"), { fillStyle: colour, strokeStyle: outline, lineWidth: 1.25 * devicePixelRatio });
  pen.arc(side / 2, side / 2, radius * devicePixelRatio, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  return dot;
}
