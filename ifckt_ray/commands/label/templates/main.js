// Connect the work and the viewer to the page's buttons, keys and text.

const data = JSON.parse(byId("data").textContent);
const { frames } = data;
const pictures = document.querySelectorAll(".picture");
const work = new Work(frames, refresh);
const viewer = new Viewer(byId("canvas"));
const pointer = new Pointer(viewer, editPoints);
let current = 0;
let unseen = false; // the page moved on to this frame by itself, and the user has not changed it since

const splitOf = (index) => frames[index].name.split("/")[0];

function listFrames() {
  return frames.map(({ name }, index) => {
    if (index === 0 || splitOf(index) !== splitOf(index - 1)) {
      byId("frames").append(element("h2", { textContent: splitOf(index) === "val" ? "Validation" : "Training" }));
    }
    const label = element("span", { className: "name" });
    label.append(element("bdi", { textContent: name.slice(name.indexOf("/") + 1) }));
    const row = element("button", { title: name, onclick: () => goTo(index) });
    row.append(label, element("span", { className: "heads" }));
    return byId("frames").appendChild(row);
  });
}

function goTo(index) {
  if (!frames[index]) return;
  current = index;
  unseen = false;
  work.keep("current", index);
  dismiss();
  viewer.open(frames[index].size, pictures[index].dataset);
  hidePoints(false);
  setErasing(false);
  refresh();
  rows[index].scrollIntoView({ block: "nearest", inline: "nearest" });
}

function task() {
  const shaded = pictures[current].dataset.shade ? " Skip the shaded part." : "";
  if (splitOf(current) === "val") return `Mark every head. This frame tests the model, so it has no guesses.${shaded}`;
  return `Correct the model’s guesses: one point on every head.${shaded}`;
}

function refresh() {
  const { points, done } = work.states[current];
  const finished = work.states.filter((state) => state.done).length;
  pointer.dropPress();
  viewer.show(points);
  rows.forEach((row, index) => {
    row.className = work.states[index].done ? "done" : work.isBegun(index) ? "begun" : "";
    row.setAttribute("aria-current", index === current);
    row.lastChild.textContent = work.states[index].points.length || (work.states[index].done ? "0" : "–");
  });
  Object.assign(byId("bar"), { max: frames.length, value: finished });
  byId("progress").textContent = `${finished} of ${numberOf(frames.length, "frame")} done`;
  Object.assign(byId("name"), { textContent: frames[current].name, title: frames[current].name });
  byId("task").textContent = task();
  byId("count").textContent = numberOf(points.length, "head");
  byId("done").textContent = done ? "✓ Done. Reopen" : points.length ? "This frame is done" : "Nobody here…";
  byId("done").classList.toggle("primary", !done);
  byId("save").classList.toggle("primary", work.unsaved);
  byId("unsaved").hidden = !work.unsaved;
  byId("undo").disabled = !work.history.length;
  byId("redo").disabled = !work.undone.length;
  byId("clear").disabled = !points.length;
  byId("previous").disabled = current === 0;
  byId("next").disabled = current === frames.length - 1;
  if (work.storageFailed && !work.warned) {
    work.warned = true;
    warn("This browser cannot keep your work, as its storage is full or turned off. Save before you close the page.");
  }
}

// Take the new points of this frame. A done frame that loses its last point is reopened, and not labelled as empty.
function editPoints(points) {
  dismiss();
  hidePoints(false);
  if (points.some((point) => isShaded(point, frames[current]))) {
    refresh();
    return warn("People in the shade are not counted, so no point can go there.");
  }
  unseen = false;
  work.edit(current, { points, done: work.states[current].done && points.length > 0 });
}

function setErasing(erasing) {
  pointer.erasing = erasing;
  viewer.canvas.classList.toggle("erasing", erasing);
  byId("erase").setAttribute("aria-pressed", erasing);
}

function hidePoints(hidden) {
  viewer.hidden = hidden;
  viewer.redraw();
  byId("hide").setAttribute("aria-pressed", hidden);
}

// Ask first if the frame is empty or untouched: the key or the click may have been meant for the frame before.
function askToFinish() {
  const { points, done } = work.states[current];
  const finish = (agreed) => agreed && finishFrame();
  if (done || (points.length && work.isBegun(current) && !unseen)) finishFrame();
  else if (points.length) ask("You changed none of these points. Does every head have one?", "Yes, they are right", "Not yet", finish);
  else ask("This frame has no points. Is nobody in it?", "Yes, nobody is here", "Not yet", finish);
}

// Mark this frame as done, and go to the next that is not.
function finishFrame() {
  if (!work.states[current].done) work.edit(current, { done: true });
  const open = frames.map((_, step) => (current + step) % frames.length).find((index) => !work.states[index].done);
  if (open === undefined) return tell("Every frame is done. Now press “Save points.csv”.");
  goTo(open);
  unseen = true;
}

// Show the frame that an undo or a redo changes. Show all of it, if the change is out of view.
function reveal(replay) {
  const before = viewer.points;
  const changed = replay();
  if (changed.length && !changed.includes(current)) return goTo(changed[0]);
  const [old, now] = [new Set(before), new Set(viewer.points)];
  const touched = [...before, ...viewer.points].filter((point) => old.has(point) !== now.has(point));
  if (touched.some((point) => !isWithin(viewer.toSpot(point), viewer.box))) viewer.fit();
  hidePoints(false);
}

const actions = {
  previous: () => goTo(current - 1),
  next: () => goTo(current + 1),
  done: () => (work.states[current].done ? work.edit(current, { done: false }) : askToFinish()),
  undo: () => reveal(() => work.undo()),
  redo: () => reveal(() => work.redo()),
  erase: () => setErasing(!pointer.erasing),
  clear: () => editPoints([]),
  in: () => viewer.zoomBy(1.5),
  out: () => viewer.zoomBy(1 / 1.5),
  fit: () => viewer.fit(),
  hide: () => hidePoints(!viewer.hidden),
  save,
  load: () => byId("file").click(),
  help: () => byId("manual").showModal(),
  close: () => byId("manual").close(),
  dismiss,
};

const removePicked = () => pointer.remove(viewer.picked);
const pan = (x, y) => () => viewer.panBy([x * viewer.box[0], y * viewer.box[1]]);
const plainKeys = {
  arrowleft: actions.previous,
  arrowright: actions.next,
  enter: askToFinish,
  delete: removePicked,
  backspace: removePicked,
  escape: actions.dismiss,
  "+": actions.in,
  "=": actions.in,
  "-": actions.out,
  0: actions.fit,
  e: actions.erase,
  h: actions.hide,
  "?": actions.help,
};
const shiftKeys = { arrowleft: pan(0.25, 0), arrowright: pan(-0.25, 0), arrowup: pan(0, 0.25), arrowdown: pan(0, -0.25) };
const controlKeys = { z: actions.undo, y: actions.redo, s: save };

function actionOf(event) {
  const key = event.key.toLowerCase();
  if (event.altKey || byId("manual").open) return null;
  if (event.repeat && ["enter", "delete", "backspace", "y"].includes(key) && !event.ctrlKey) return () => {}; // held down, these act once
  if (byId("ask").open) return key === "y" && !event.ctrlKey && !event.metaKey ? byId("yes").onclick : null;
  if (event.ctrlKey || event.metaKey) return event.shiftKey && key === "z" ? actions.redo : controlKeys[key];
  if (key === "enter" && event.target.closest("button")) return null; // Enter presses a focused button
  return (event.shiftKey && shiftKeys[key]) || plainKeys[key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
// The second half of a double click must not act on the next frame, or answer a question.
const isSecondHalf = (event) => event.detail > 1 && event.target.closest("#done, #ask");
addEventListener("click", (event) => isSecondHalf(event) && event.stopPropagation(), { capture: true });
// A button that the mouse presses takes no focus, so that Enter still means "done".
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button") || event.target.closest("dialog")) return;
  event.preventDefault();
  viewer.canvas.focus();
});
byId("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
});
addEventListener("beforeunload", (event) => work.storageFailed && work.unsaved && event.preventDefault());

byId("destination").textContent = destination();
const rows = listFrames();
goTo(clamp(work.recall("current") ?? 0, 0, frames.length - 1));
if (hasMoved() && !work.begun().length && !work.storageFailed) tell("This page has moved. If you saved work before, press “Load…” and choose that points.csv.");
