// Write and read points.csv. A row is a head, and a row without x and y marks a frame with nobody in it.
// A draft's rows fill three other columns, and leave image, x and y empty. So no reader can take them for labels.

const LABEL_COLUMNS = ["image", "x", "y"];
const DRAFT_COLUMNS = ["draft_image", "draft_x", "draft_y"];

// `states` is a list of [name, state]. Every name starts with train/ or val/, so a spreadsheet takes none for a formula.
function writeCsv(states) {
  const rowsOf = ([name, { points }]) => {
    const cell = /[",;|\t]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name;
    return points.length ? points.map(([x, y]) => `${cell},${x},${y}`) : [`${cell},,`];
  };
  const labels = [LABEL_COLUMNS.join(), ...states.filter(([, { done }]) => done).flatMap(rowsOf)];
  const drafts = states.filter(([, { done }]) => !done).flatMap(rowsOf);
  if (!drafts.length) return `${labels.join("\n")}\n`;
  const padded = labels.map((row, line) => `${row},${line ? ",," : DRAFT_COLUMNS.join()}`);
  return [...padded, ...drafts.map((row) => `,,,${row}`), ""].join("\n");
}

// Return a map from the index in `names` to the state. Throw an error that names the line of a mistake.
function readCsv(text, names) {
  const lines = text.split(/\r\n|\r|\n/);
  const { start, separator, header } = findHeader(lines);
  const plain = (name) => name.normalize().replaceAll("\\", "/").replace(/^\.\//, "");
  const indices = new Map(names.map((name, index) => [plain(name), index]));
  const places = new Map(header.map((column, place) => [column.replace(" ", "_"), place]));
  const states = new Map();
  for (let line = start + 1; line < lines.length; line++) {
    const mistake = (problem) => new Error(`Line ${line + 1}: ${problem}`);
    const cells = splitCells(lines[line], separator);
    if (!cells.some(Boolean) || cells.join().toLowerCase() === header.join()) continue;
    if (cells.slice(header.length).some(Boolean)) throw mistake("there are more cells than columns.");
    const [label, draft] = [LABEL_COLUMNS, DRAFT_COLUMNS].map((columns) => columns.map((one) => cells[places.get(one)] ?? ""));
    const done = label.some(Boolean);
    const [name, x, y] = done ? label : draft;
    if (!name && !x && !y) continue;
    const index = indices.get(plain(name));
    if (index === undefined) throw mistake(`this page has no frame “${name}”. Is the file from another folder?`);
    if (!states.has(index)) states.set(index, { points: [], done });
    if (states.get(index).done !== done) throw mistake(`“${name}” is both done and a draft. Keep the rows of one.`);
    if (!x && !y) continue;
    // A number such as 1,234 could be thousands or a decimal.
    const isPlain = (cell) => /^[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[-+]?\d\d?)?$/i.test(cell);
    if (![x, y].every(isPlain)) throw mistake("x and y must both be plain numbers, such as 12.5.");
    states.get(index).points.push([x, y].map((cell) => Number(cell.replace(",", "."))));
  }
  return states;
}

function findHeader(lines) {
  for (const [start, line] of lines.entries()) {
    for (const separator of ",;\t|") {
      const header = splitCells(line.toLowerCase(), separator);
      if (LABEL_COLUMNS.every((column) => header.includes(column))) return { start, separator, header };
    }
  }
  throw new Error("It has no header row with the columns image, x and y, or is not UTF-8 text.");
}

function splitCells(line, separator) {
  const cell = new RegExp(`(?:^|[${separator}]) *(?:"((?:[^"]|"")*)" *(?=[${separator}]|$)|([^${separator}]*))`, "g");
  const found = [...` ${line}`.matchAll(cell)]; // the space keeps an empty first cell from matching no text
  return found.map(([, quoted, bare]) => (quoted?.replaceAll('""', '"') ?? bare).trim());
}
