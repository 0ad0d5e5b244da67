// Connect the work and the viewer to the page's buttons, keys and text.
// Names reach the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const numberOf = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const { frames, remote, then } = JSON.parse(byId("data").textContent);
const pictures = document.querySelectorAll(".picture");
const work = new Work(frames, refresh);
const viewer = new Viewer(byId("canvas"));
const pointer = new Pointer(viewer, (points) => {
  hidePoints(false);
  work.edit(current, { points });
});
let current = 0;

const splitOf = (index) => frames[index].name.split("/")[0];

function destination() {
  if (remote) return remote;
  if (location.protocol !== "file:") return "points.csv, beside label.html";
  const path = new URL("points.csv", location.href).pathname.replace(/^\/(?=\w:)/, "");
  return path.replace(/(%[\da-f]{2})+/gi, (escaped) => new URLSearchParams(`text=${escaped}`).get("text"));
}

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
  work.keep("current", index);
  byId("notice").hidden = true;
  viewer.open(frames[index].size, pictures[index].dataset);
  hidePoints(false);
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
  const finished = work.labels().length;
  pointer.dropPress();
  pointer.highlight(-1);
  viewer.show(points);
  rows.forEach((row, index) => {
    row.className = work.states[index].done ? "done" : work.isBegun(index) ? "begun" : "";
    row.setAttribute("aria-current", index === current);
    row.lastChild.textContent = work.states[index].points.length || (work.states[index].done ? "0" : "–");
  });
  Object.assign(byId("bar"), { max: frames.length, value: finished });
  byId("progress").textContent = `${finished} of ${numberOf(frames.length, "frame")} done`;
  byId("name").textContent = frames[current].name;
  byId("task").textContent = task();
  byId("count").textContent = numberOf(points.length, "head");
  byId("done").textContent = done ? "✓ Done. Reopen" : points.length ? "This frame is done" : "Done: nobody here";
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

// Each line is text, or an element.
function tell(...lines) {
  byId("message").replaceChildren(...lines.map((line) => (line instanceof Node ? line : element("div", { textContent: line }))));
  Object.assign(byId("notice"), { hidden: false, className: "" });
}

function warn(...lines) {
  tell(...lines);
  byId("notice").className = "problem";
}

function hidePoints(hidden) {
  viewer.hidden = hidden;
  pointer.highlight(-1);
  viewer.redraw();
  byId("hide").setAttribute("aria-pressed", hidden);
}

// Mark this frame as done, and go to the next that is not.
function finishFrame() {
  if (!work.states[current].done) work.edit(current, { done: true });
  const open = frames.map((_, step) => (current + step) % frames.length).find((index) => !work.states[index].done);
  if (open === undefined) tell("Every frame is done. Now press “Save points.csv”.");
  else goTo(open);
}

// Go to the frame that an undo or a redo changed.
function reveal(changed) {
  if (changed.length && !changed.includes(current)) goTo(changed[0]);
}

function save() {
  const labels = work.labels();
  if (!labels.length) return warn("No frame is done yet, so there is nothing to save. Mark a frame as done first.");
  const href = URL.createObjectURL(new Blob([writeCsv(labels)], { type: "text/csv" }));
  element("a", { href, download: "points.csv" }).click();
  work.setUnsaved(false);
  refresh();
  const left = frames.length - labels.length;
  tell(
    element("strong", { textContent: `Saved ${numberOf(labels.length, "frame")} to your downloads.` }),
    ...(left ? [`Left unlabelled, as not done: ${numberOf(left, "frame")}.`] : []),
    "Move the file here, under exactly this name:",
    element("code", { textContent: destination() }),
    "Then learn from it:",
    element("code", { textContent: then }),
  );
}

async function load(file) {
  try {
    const labels = readCsv(await file.text(), frames.map(({ name }) => name));
    if (!labels.size) throw new Error("It labels no frame.");
    work.change([...labels].map(([index, points]) => [index, { points, done: true }]));
    tell(`Loaded ${numberOf(labels.size, "frame")} from ${file.name}. The others are unchanged. Undo takes this back.`);
  } catch (error) {
    warn(`Nothing was loaded from ${file.name}.`, error.message);
  }
}

const actions = {
  previous: () => goTo(current - 1),
  next: () => goTo(current + 1),
  done: () => (work.states[current].done ? work.edit(current, { done: false }) : finishFrame()),
  undo: () => reveal(work.undo()),
  redo: () => reveal(work.redo()),
  clear: () => work.edit(current, { points: [] }),
  in: () => viewer.zoomBy(1.5),
  out: () => viewer.zoomBy(1 / 1.5),
  fit: () => viewer.fit(),
  hide: () => hidePoints(!viewer.hidden),
  save,
  load: () => byId("file").click(),
  help: () => byId("manual").showModal(),
  close: () => byId("manual").close(),
  dismiss: () => (byId("notice").hidden = true),
};

const removeActive = () => pointer.remove(viewer.active);
const pan = (x, y) => () => viewer.panBy([x * viewer.box[0], y * viewer.box[1]]);
const plainKeys = {
  arrowleft: actions.previous,
  arrowright: actions.next,
  enter: finishFrame,
  delete: removeActive,
  backspace: removeActive,
  escape: actions.dismiss,
  "+": actions.in,
  "=": actions.in,
  "-": actions.out,
  0: actions.fit,
  h: actions.hide,
  "?": actions.help,
};
const shiftKeys = { arrowleft: pan(0.25, 0), arrowright: pan(-0.25, 0), arrowup: pan(0, 0.25), arrowdown: pan(0, -0.25) };
const controlKeys = { z: actions.undo, y: actions.redo, s: save };

function actionOf(event) {
  const key = event.key.toLowerCase();
  if (event.altKey || byId("manual").open) return null;
  if (event.ctrlKey || event.metaKey) return event.shiftKey && key === "z" ? actions.redo : controlKeys[key];
  // Enter presses a focused button. Held down, it must not mark frames that nobody has looked at.
  if (key === "enter" && (event.repeat || event.target.closest("button"))) return null;
  return (event.shiftKey && shiftKeys[key]) || plainKeys[key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
// A double click must not also mark the next frame as done.
byId("done").addEventListener("click", (event) => event.detail > 1 && event.stopImmediatePropagation(), { capture: true });
// A button that the mouse presses takes no focus, so that Enter still means "done".
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  viewer.canvas.focus();
});
byId("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await load(target.files[0]);
  target.value = "";
});
addEventListener("beforeunload", (event) => work.storageFailed && work.history.length && event.preventDefault());

byId("destination").textContent = destination();
const rows = listFrames();
goTo(clamp(work.recall("current") ?? 0, 0, frames.length - 1));
