// Shows the time and the counts of the point under the pointer, or of the one that the arrow keys reach.

function moment(axis, position) {
  if (axis === "order") return `Image ${position}`;
  const text = new Date(1000 * position).toISOString();
  return axis === "clock" ? text.slice(0, 19).replace("T", " ") : Math.floor(position / 3600) + text.slice(13, 19);
}

function describe(data, index) {
  const parts = data.series.map(([zone, means]) => `${zone ?? "Whole frame"}: ${means[index]?.toFixed(1) ?? "none"}`);
  if (data.ranges[index]) parts[0] += ` (${data.ranges[index].map((end) => end.toFixed(1)).join(" to ")})`;
  let when = moment(data.axis, data.at[index]);
  const [last, frames, most] = data.merged ? data.merged[index] : [];
  if (frames > 1) {
    const end = moment(data.axis, last);
    if (end !== when) when += ` to ${data.axis === "clock" && end.slice(0, 10) === when.slice(0, 10) ? end.slice(11) : end}`;
    when += `, mean of ${frames.toLocaleString("en")} frames`;
    parts[0] += `, at most ${most.toFixed(1)}`;
  }
  return [when, ...parts].join(" · ");
}

for (const section of document.querySelectorAll("section")) {
  const [chart, cursor, readout, json] = [".chart", ".cursor", ".readout", "script"].map((name) => section.querySelector(name));
  const data = JSON.parse(json.textContent);
  const [start, end] = data.span;
  let index = -1;

  const show = (position, text) => {
    cursor.hidden = false;
    cursor.style.left = `${(100 * (position - start)) / (end - start)}%`;
    readout.textContent = text;
  };
  const point = (event) => {
    const box = chart.getBoundingClientRect();
    const perPixel = (end - start) / box.width;
    const position = Math.min(end, Math.max(start, start + (event.clientX - box.left) * perPixel));
    const distance = (at) => Math.abs(at - position);
    index = data.at.reduce((best, at, next) => (distance(at) < distance(data.at[best]) ? next : best), 0);
    const covered = position >= data.at[0] && position <= (data.merged ? data.merged.at(-1)[0] : data.at.at(-1));
    const inGap = !covered || data.gaps.some(([from, to]) => from < position && position < to);
    if (inGap && distance(data.at[index]) > 6 * perPixel) show(position, `${moment(data.axis, Math.round(position))} · ${section.dataset.gap}`);
    else show(data.at[index], describe(data, index));
  };
  chart.addEventListener("pointermove", point);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    index = Math.min(data.at.length - 1, Math.max(0, index + step));
    show(data.at[index], describe(data, index));
  });
  readout.textContent = "Point at the chart to read a time and its counts.";
}
{% if reload %}

setInterval(() => location.reload(), 1000 * {{ reload }});
{% endif %}
