// Save the work as points.csv, and load it again.

// Return the folder that this page lies in now. A page that was downloaded or is served does not know.
function currentFolder() {
  if (data.remote || location.protocol !== "file:") return data.folder;
  const path = new URL(".", location.href).pathname.replace(/^\/(?=\w:)/, "").slice(0, -1);
  return path.replace(/(%[\da-f]{2})+/gi, (escaped) => new URLSearchParams(`text=${escaped}`).get("text"));
}

const destination = () => `${currentFolder()}/points.csv`;
const hasMoved = () => currentFolder() !== data.folder;

function nextCommand() {
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  return data.then.map((word) => quoted(word === `target_labels=${data.folder}` ? `target_labels=${currentFolder()}` : word)).join(" ");
}

function summary(states) {
  const done = states.filter((state) => state.done).length;
  return numberOf(done, "done frame") + (states.length > done ? ` and ${numberOf(states.length - done, "draft")}` : "");
}

function save() {
  const begun = work.begun();
  if (!begun.length) return warn("No frame is begun yet, so there is nothing to save.");
  const text = writeCsv(begun.map((index) => [frames[index].name, work.states[index]]));
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "points.csv" }).click();
  work.setSaved(true);
  refresh();
  const states = begun.map((index) => work.states[index]);
  const left = work.states.filter((state) => !state.done).length;
  const learn = ["Then learn from it:", element("code", { textContent: nextCommand() }), hasMoved() && "If the run has moved too, change its path."];
  tell(
    element("strong", { textContent: `Saved ${summary(states)} to your downloads.` }),
    left && `Unlabelled until you mark them as done: ${numberOf(left, "frame")}.`,
    begun.length < frames.length && "If an earlier file holds other frames, load it and save again.",
    "Move the file here, under exactly this name:",
    element("code", { textContent: destination() }),
    ...(left < frames.length ? learn : []),
  );
}

async function load(file) {
  let found;
  try {
    found = readCsv(await file.text(), frames.map(({ name }) => name));
    if (!found.size) throw new Error("It labels no frame.");
  } catch (error) {
    return warn(`Nothing was loaded from ${file.name}.`, error.message);
  }
  const step = [...found].map(([index, state]) => [index, countable(state, frames[index])]);
  const differs = ([index, state]) => work.isBegun(index) && !isSameState(state, work.states[index]);
  const others = step.filter(differs).map(([index]) => frames[index].name);
  if (!others.length) return take(step, found, file);
  const names = others.slice(0, 3).join(", ") + (others.length > 3 ? ", …" : "");
  ask(
    `This page has other work on ${numberOf(others.length, "frame")} (${names}), which may be newer than ${file.name}.`,
    "Replace my work",
    "Keep my work",
    (agreed) => take(agreed ? step : step.filter((one) => !differs(one)), found, file),
  );
}

// Apply the part `step` of the states that were `found` in a file.
function take(step, found, file) {
  if (step.length) work.change(step);
  work.setSaved(work.begun().every((index) => found.has(index) && isSameState(found.get(index), work.states[index])));
  refresh();
  const lost = step.reduce((sum, [index, { points }]) => sum + found.get(index).points.length - points.length, 0);
  const reopened = step.filter(([index, { done }]) => done !== found.get(index).done).length;
  (lost ? warn : tell)(
    `Loaded ${summary(step.map(([, state]) => state))} from ${file.name}. The others are unchanged.`,
    lost && `Left out: ${numberOf(lost, "point")} in the shade or outside the picture.`,
    reopened && `Reopened, as points lay outside the picture: ${numberOf(reopened, "frame")}.`,
    step.length && "Undo takes this back.",
  );
}
