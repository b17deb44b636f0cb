// The page of a sweep.
/* global data, main, element, section, card, select, legend, colour, rounded, timeText, bytesText, ticks, withTip */
"use strict";

const WIDTH = 540;
const HEIGHT = 330;
const MARGIN = { left: 56, right: 20, top: 10, bottom: 44 };
const MOST_LINES = 12;
const MOST_ROWS = 2000;

const varied = data.columns.slice(0, data.columns.indexOf("fits"));
const points = data.rows.map((cells) => {
  const cell = (name) => cells[data.columns.indexOf(name)] || "";
  const figure = (name) => (cell(name) === "" ? NaN : Number(cell(name)));
  return {
    values: cells.slice(0, varied.length), fits: cell("fits") === "1", front: cell("pareto") === "1", note: cell("reason") || cell("placement"),
    step: figure("step_s"), hours: figure("gpu_hours_per_step"), peak: figure("peak_bytes"), rate: figure("tokens_per_s_per_gpu"),
  };
});
const replayed = points.filter((point) => Number.isFinite(point.step));
const metrics = [
  ["step, s", (point) => point.step],
  ["GPU-hours a step", (point) => point.hours],
  ["peak memory, GiB", (point) => point.peak / 2 ** 30],
  ["tokens/s per GPU", (point) => point.rate],
];
const settingsOf = (point, skipped = []) =>
  point.values.map((value, column) => `${varied[column]} = ${value}`).filter((_, column) => !skipped.includes(column));

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// From 0 to a little above the largest of the values.
function numberAxis(title, values) {
  const high = 1.06 * values.reduce((most, value) => (value > most ? value : most), 1e-9);
  return { title, low: 0, high, marks: ticks(0, high, 6).map((value) => [value, rounded(value)]) };
}

function chart(x, y) {
  const xOf = (value) => MARGIN.left + ((value - x.low) / (x.high - x.low)) * (WIDTH - MARGIN.left - MARGIN.right);
  const yOf = (value) => HEIGHT - MARGIN.bottom - ((value - y.low) / (y.high - y.low)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${y.title} against ${x.title}` });
  for (const [value, text] of y.marks) {
    svg.append(shape("line", { x1: xOf(x.low), x2: xOf(x.high), y1: yOf(value), y2: yOf(value), stroke: "var(--line)" }));
    svg.append(shape("text", { x: MARGIN.left - 6, y: yOf(value) + 4, "text-anchor": "end" }, text));
  }
  for (const [value, text] of x.marks) svg.append(shape("text", { x: xOf(value), y: yOf(y.low) + 16, "text-anchor": "middle" }, text));
  svg.append(shape("text", { x: xOf((x.low + x.high) / 2), y: HEIGHT - 8, "text-anchor": "middle" }, x.title));
  svg.append(shape("text", { transform: `translate(11 ${yOf((y.low + y.high) / 2)}) rotate(-90)`, "text-anchor": "middle" }, y.title));
  return {
    svg,
    // Each entry is [point, x, y]. A point that does not fit is hollow.
    add(entries, stroke, joined) {
      const drawn = entries.filter(([, across, up]) => Number.isFinite(across + up));
      const corners = drawn.filter(([point]) => point.fits).map(([, across, up]) => `${xOf(across)},${yOf(up)}`);
      if (joined) svg.append(shape("polyline", { points: corners.join(" "), fill: "none", stroke, "stroke-width": 1.5 }));
      for (const [point, across, up] of drawn) {
        const dot = shape("circle", { cx: xOf(across), cy: yOf(up), r: points.length > 200 ? 2.5 : 4, stroke, fill: point.fits ? stroke : "var(--page)" });
        const figures = `${timeText(point.step)} and ${rounded(point.hours)} GPU-hours a step, peak ${bytesText(point.peak)}`;
        svg.append(withTip(dot, [figures, ...settingsOf(point), point.note]));
      }
    },
  };
}

function paretoChart() {
  const plot = chart(numberAxis("step, s", replayed.map((point) => point.step)), numberAxis("GPU-hours a step", replayed.map((point) => point.hours)));
  const entries = (front) => replayed.filter((point) => point.front === front).map((point) => [point, point.step, point.hours]);
  plot.add(entries(false), colour(10), false);
  plot.add(entries(true).sort((a, b) => a[1] - b[1]), colour(0), true);
  const key = legend([["nothing is both faster and cheaper", colour(0)], ["the others; hollow if it does not fit", colour(10)]]);
  return section("Pareto front", [], plot.svg, key);
}

// A line for each combination of the other paths. One that moves with the chosen path makes no lines of its own.
function curves(column, [title, measure]) {
  const texts = [...new Set(points.map((point) => point.values[column]))];
  const isNumeric = texts.every((text) => Number(text) >= 0);
  const across = (point) => (isNumeric ? Number(point.values[column]) : texts.indexOf(point.values[column]));
  const every = Math.ceil(texts.length / 8);
  const marks = texts.map((text, index) => [index, text.slice(0, 14)]).filter(([index]) => index % every === 0);
  const x = isNumeric ? numberAxis(varied[column], texts.map(Number)) : { title: varied[column], low: -0.5, high: texts.length - 0.5, marks };
  const plot = chart(x, numberAxis(title, replayed.map(measure)));
  const follows = (other) => new Set(points.map((point) => JSON.stringify([point.values[column], point.values[other]]))).size === texts.length;
  const tied = varied.map((_, other) => other).filter(follows);
  const lines = new Map();
  for (const point of replayed) {
    const name = settingsOf(point, tied).join(", ");
    if (!lines.has(name)) lines.set(name, []);
    lines.get(name).push([point, across(point), measure(point)]);
  }
  [...lines.values()].forEach((entries, line) => plot.add(entries.sort((a, b) => a[1] - b[1]), colour(line), true));
  const names = lines.size > 1 && lines.size <= MOST_LINES ? [...lines.keys()] : [];
  return [plot.svg, legend(names.map((name, line) => [name, colour(line)]))];
}

function curveSection() {
  const holder = element("div");
  const chosen = { column: 0, metric: 0 };
  const redraw = () => holder.replaceChildren(...curves(chosen.column, metrics[chosen.metric]));
  const change = (key) => (index) => {
    chosen[key] = index;
    redraw();
  };
  if (varied.length > 0) redraw();
  return section("Curves", [select("Figure", metrics.map(([name]) => name), 0, change("metric")), select("Against", varied, 0, change("column"))], holder);
}

function pointTable() {
  const row = (tag, cells, className) => element("tr", { className }, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element("table", {}, row("th", [...varied, "step", "GPU-hours", "peak", ""], ""));
  for (const point of points.slice(0, MOST_ROWS)) {
    const figures = Number.isFinite(point.step) ? [timeText(point.step), rounded(point.hours), bytesText(point.peak)] : ["", "", ""];
    table.append(row("td", [...point.values, ...figures, point.note], point.front ? "front" : point.fits ? "" : "faint"));
  }
  const note = points.length > MOST_ROWS ? `The first ${MOST_ROWS}; the front is in bold` : "The front is in bold";
  return section("Points", [element("span", { className: "faint" }, note)], element("div", { className: "scroll" }, table));
}

function summary() {
  const fitting = points.filter((point) => point.fits);
  const cards = [card(`${fitting.length} of ${points.length}`, "points fit", fitting.length > 0 ? "good" : "bad")];
  const least = (key) => fitting.reduce((best, point) => (point[key] < best[key] ? point : best));
  if (fitting.length > 0) {
    cards.push(card(timeText(least("step").step), `fastest: ${settingsOf(least("step")).join(", ")}`));
    cards.push(card(`${rounded(least("hours").hours)} GPU-hours`, `cheapest: ${settingsOf(least("hours")).join(", ")}`));
  }
  return element("div", { className: "cards" }, ...cards);
}

main.append(element("h1", {}, data.title), summary(), element("div", { className: "charts" }, curveSection(), paretoChart()), pointTable());
