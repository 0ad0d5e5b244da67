// Write and read points.csv. A row is a head, and a row without x and y marks a frame with nobody in it.

// Every name starts with train/ or val/, so a spreadsheet never takes one for a formula.
function writeCsv(labels) {
  const rows = labels.flatMap(([name, points]) => {
    const cell = /[",;|\t]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name;
    return points.length ? points.map(([x, y]) => `${cell},${x},${y}`) : [`${cell},,`];
  });
  return ["image,x,y", ...rows, ""].join("\n");
}

// Return a map from the index in `names` to the points. Throw an error that names the line of a mistake.
function readCsv(text, names) {
  const lines = text.split(/\r\n|\r|\n/);
  const { start, separator, header } = findHeader(lines);
  const plain = (name) => name.normalize().replaceAll("\\", "/").replace(/^\.\//, "");
  const indices = new Map(names.map((name, index) => [plain(name), index]));
  const labels = new Map();
  for (let line = start + 1; line < lines.length; line++) {
    const mistake = (problem) => new Error(`Line ${line + 1}: ${problem}`);
    const cells = splitCells(lines[line], separator);
    if (!cells.some(Boolean) || cells.join().toLowerCase() === header.join()) continue;
    if (cells.slice(header.length).some(Boolean)) throw mistake("there are more cells than columns.");
    const [name, x, y] = ["image", "x", "y"].map((column) => cells[header.indexOf(column)] ?? "");
    const index = indices.get(plain(name));
    if (index === undefined) throw mistake(`this page has no frame “${name}”. Is the file from another folder?`);
    if (!labels.has(index)) labels.set(index, []);
    if (!x && !y) continue;
    // A number such as 1,234 could be thousands or a decimal.
    const isPlain = (cell) => /^[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[-+]?\d\d?)?$/i.test(cell);
    if (![x, y].every(isPlain)) throw mistake("x and y must both be plain numbers, such as 12.5.");
    labels.get(index).push([x, y].map((cell) => Number(cell.replace(",", "."))));
  }
  return labels;
}

function findHeader(lines) {
  for (const [start, line] of lines.entries()) {
    for (const separator of ",;\t|") {
      const header = splitCells(line.toLowerCase(), separator);
      if (["image", "x", "y"].every((column) => header.includes(column))) return { start, separator, header };
    }
  }
  throw new Error("It has no header row with the columns image, x and y, or is not UTF-8 text.");
}

function splitCells(line, separator) {
  const cell = new RegExp(`(?:^|[${separator}]) *(?:"((?:[^"]|"")*)" *(?=[${separator}]|$)|([^${separator}]*))`, "g");
  const found = [...` ${line}`.matchAll(cell)]; // the space keeps an empty first cell from matching no text
  return found.map(([, quoted, bare]) => (quoted?.replaceAll('""', '"') ?? bare).trim());
}
