// One figure of a sweep against one varied path, with a curve for each combination of the other paths.
/* global element, section, select, colour, textWidth, rounded, points, varied, step, hours, peak, room, rate, fits, settingsOf, bySpeed, least,
   money, runTime, runCost, shape, numberAxis, figureAxis, chart */
/* exported curveSection */
"use strict";

const COLOURS = 12;
const DASHES = ["none", "6 3", "1.5 3"];
const MOST_CURVES = COLOURS * DASHES.length;
const MOST_CHOICES = 1000;
const METRICS = [
  ["step, s", (point) => step[point]],
  ["GPU-hours a step", (point) => hours[point]],
  ["peak memory, GiB", (point) => peak[point] / 2 ** 30],
  ["memory to spare, GiB", (point) => room[point] / 2 ** 30],
  ["tokens/s per GPU", (point) => rate[point]],
  ...[["cost of a step", money, 1], ["whole run, h", runTime, 3600], ["cost of the run", runCost, 1]]
    .filter(([, values]) => values.some(Number.isFinite)).map(([title, values, unit]) => [title, (point) => values[point] / unit]),
];

// A path that moves with the chosen one makes no curves of its own.
function freePaths(against) {
  return varied.filter(({ codes }) => {
    const partner = [];
    return !points.every((point) => {
      const code = against.codes[point];
      if (partner[code] === undefined) partner[code] = codes[point];
      return partner[code] === codes[point];
    });
  });
}

// Each curve is a list of points. If there are too many to tell apart, those with the fastest points are kept.
function findCurves(shown, paths) {
  const byKey = new Map();
  for (const point of shown) {
    const key = paths.reduce((sum, { codes, texts }) => sum * texts.length + codes[point], 0);
    if (!byKey.has(key)) byKey.set(key, []);
    byKey.get(key).push(point);
  }
  const all = [...byKey.values()];
  const order = (a, b) => fits(b) - fits(a) || bySpeed(a, b);
  const best = all.map((curve) => [least(curve, order), curve]).sort((a, b) => order(a[0], b[0])).slice(0, MOST_CURVES);
  return { count: all.length, kept: best.map(([, curve]) => curve).sort((a, b) => a[0] - b[0]) };
}

// Values that are too long to stand side by side are numbered, and spelt out in a `key`.
function pathAxis({ path, texts, numbers }, width) {
  if (numbers) {
    const axis = numberAxis(path, numbers, false);
    return texts.length > 12 ? axis : { ...axis, marks: numbers.map((value, code) => [value, texts[code]]).sort((a, b) => a[0] - b[0]) };
  }
  const isNumbered = texts.length <= MOST_CURVES && texts.some((text) => textWidth(text) + 10 > (width - 90) / texts.length);
  return {
    title: path,
    marks: texts.map((text, code) => [code, isNumbered ? `#${code + 1}` : text]),
    share: (code) => (code + 0.5) / texts.length,
    key: isNumbered && element("div", { className: "key faint" }, ...texts.map((text, code) => element("span", {}, `#${code + 1} ${text}`))),
  };
}

// A press on an entry picks its curve out from the others, and a second press lets it go.
function curveLegend(drawn, paths) {
  const isBrief = drawn.length > 4;
  const entries = drawn.map(({ first, stroke, line }, index) => {
    const sample = shape("svg", { viewBox: "0 0 22 10" }, shape("path", { d: "M0 5H22", stroke, "stroke-width": 2.5, ...line }));
    const name = (isBrief ? paths.map(({ textOf }) => textOf(first)) : settingsOf(first, paths)).join(", ");
    const onclick = () => {
      const picked = entries[index].ariaPressed === "true" ? -1 : index;
      drawn.forEach(({ group }, other) => {
        entries[other].ariaPressed = other === picked;
        group.classList.toggle("dimmed", picked >= 0 && other !== picked);
      });
    };
    return element("button", { onclick, ariaPressed: false }, sample, name);
  });
  const heading = isBrief ? [element("p", { className: "faint" }, `${paths.map(({ path }) => path).join(", ")}; press one to pick it out`)] : [];
  return element("div", { className: "legend" }, ...heading, ...entries);
}

// `held` maps some paths to the code of the only value that is shown.
function drawCurves(width, { against, metric: [title, measure], held }) {
  const holds = [...held];
  const shown = points.filter((point) => Number.isFinite(measure(point)) && holds.every(([{ codes }, code]) => codes[point] === code));
  if (shown.length === 0) return [element("p", { className: "faint" }, "None of these points has this figure.")];
  const paths = freePaths(against).filter((path) => !held.has(path));
  const { count, kept } = findCurves(shown, paths);
  const across = (point) => (against.numbers ? against.numbers[against.codes[point]] : against.codes[point]);
  const x = pathAxis(against, width);
  const onChart = kept.flat();
  const plot = chart(width, x, figureAxis(title, onChart, measure, onChart.every((point) => measure(point) >= 0)), across, measure);
  const drawn = kept.map((curve, index) => {
    const [stroke, line] = [colour(index), { "stroke-dasharray": DASHES[Math.floor(index / COLOURS)] }];
    return { first: curve[0], stroke, line, group: plot.add(curve.sort((a, b) => across(a) - across(b)), stroke, line, onChart.length > 100 ? 2 : 4) };
  });
  const cut = `These are the ${kept.length} of ${rounded(count)} curves with the fastest points. Hold a path at one value to see others.`;
  return [plot.figure, x.key, count > 1 && curveLegend(drawn, paths), count > kept.length && element("p", { className: "faint" }, cut)].filter(Boolean);
}

function holdControls(chosen, redraw) {
  return freePaths(chosen.against).map((path) => {
    const choices = select(`Hold ${path.path}`, ["every value", ...path.texts.slice(0, MOST_CHOICES)], 0, (index) => {
      if (index === 0) chosen.held.delete(path);
      else chosen.held.set(path, index - 1);
      redraw();
    });
    return element("label", { className: "faint" }, path.path, choices);
  });
}

// Gives the section, and a function that draws it once it is on the page.
function curveSection() {
  const [holder, holds] = [element("div"), element("div", { className: "holds" })];
  const chosen = { against: varied[0], metric: METRICS[0], held: new Map() };
  const redraw = () => holder.replaceChildren(...drawCurves(holder.clientWidth, chosen));
  const choosePath = (index) => {
    Object.assign(chosen, { against: varied[index], held: new Map() });
    holds.replaceChildren(...holdControls(chosen, redraw));
  };
  choosePath(0);
  const controls = [
    select("Figure", METRICS.map(([name]) => name), 0, (index) => {
      chosen.metric = METRICS[index];
      redraw();
    }),
    element("span", { className: "faint" }, "against"),
    select("Against", varied.map(({ path }) => path), 0, (index) => {
      choosePath(index);
      redraw();
    }),
  ];
  return [Object.assign(section("Curves", controls, holder, holds), { id: "curves" }), redraw];
}
