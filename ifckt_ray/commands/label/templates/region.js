// Tell which points of a frame count as heads: those within the picture and outside its shade.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const isWithin = (point, size) => point.every((value, axis) => value >= 0 && value <= size[axis]);

// `edges` numbers the pixels row by row, and lists those at which the shade starts or ends.
function isShaded(point, { size, edges }) {
  const [x, y] = point.map((value, axis) => clamp(Math.floor(value), 0, size[axis] - 1));
  let [passed, limit] = [0, edges.length];
  while (passed < limit) {
    const middle = (passed + limit) >> 1;
    if (edges[middle] <= y * size[0] + x) passed = middle + 1;
    else limit = middle;
  }
  return passed % 2 === 1;
}

// Return a state without the points that do not count. Points beyond the picture were meant for another picture
// or another size, so their frame is not done until the user has looked at it.
function countable({ points, done }, frame) {
  const within = points.filter((point) => isWithin(point, frame.size));
  return { points: within.filter((point) => !isShaded(point, frame)), done: done && within.length === points.length };
}
