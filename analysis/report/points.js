// The points of a sweep. There may be a million, so a point is only its number, which indexes the columns.
/* global data, rounded, timeText, bytesText, roomText */
/* exported points, varied, step, hours, peak, room, rate, money, runTime, runCost, expense, FITS, BARELY, VERDICT_NAMES, verdicts, fits, isFront,
   noteOf, settingsOf, bySpeed, byCost, least, verdictText, describePoint */
"use strict";

const points = data.columns.fits.map((_, point) => point);
const figures = (name) => Float64Array.from(points, (point) => data.columns[name]?.[point] ?? NaN);
const [step, hours, peak, room, rate] = ["step_s", "gpu_hours_per_step", "peak_bytes", "headroom_bytes", "tokens_per_s_per_gpu"].map(figures);
const [money, runTime, runCost] = ["cost_per_step", "total_time_s", "total_cost"].map(figures);

// The front and "cheapest" go by money if every point that was replayed has a price, and otherwise by GPU-hours.
const isPriced = money.some(Number.isFinite) && points.every((point) => Number.isFinite(money[point]) || !Number.isFinite(step[point]));
const expense = isPriced
  ? { values: money, title: "cost of a step", text: (point) => `${rounded(money[point])} a step` }
  : { values: hours, title: "GPU-hours a step", text: (point) => `${rounded(hours[point])} GPU-hours` };

// Each varied path has its distinct `texts`, and for each point a code that indexes them. It has `numbers` if every text is one.
const varied = data.varied.map(({ name: path, texts, codes }) => {
  const numbers = texts.map((text) => (text === "" ? NaN : Number(text)));
  return { path, texts, codes, numbers: numbers.every(Number.isFinite) ? numbers : null, textOf: (point) => texts[codes[point]] };
});

const [FITS, BARELY, OVERFULL, REFUSED] = [0, 1, 2, 3];
const VERDICT_NAMES = ["fits", "barely fits", "does not fit", "has no plan"];
const verdicts = Uint8Array.from(points, (point) => {
  if (!data.columns.fits[point]) return Number.isFinite(step[point]) ? OVERFULL : REFUSED;
  return room[point] < data.tooCloseShare * (peak[point] + room[point]) ? BARELY : FITS;
});

// The room on the devices says nothing of a point that lacks RAM or cache.
for (const point of points) {
  if (verdicts[point] === OVERFULL && room[point] >= 0) room[point] = NaN;
}

const fits = (point) => verdicts[point] <= BARELY;
const isFront = (point) => data.columns.pareto[point] === 1;
const textIn = (name, point) => data.columns[name]?.texts[data.columns[name].codes[point]] ?? "";
const noteOf = (point) => textIn("reason", point) || textIn("placement", point);
const settingsOf = (point, paths = varied) => paths.map(({ path, textOf }) => `${path} = ${textOf(point)}`);

// Of two points that tie, the better is the one that wins on the other figure, and then the one with more room.
const bySpeed = (a, b) => step[a] - step[b] || expense.values[a] - expense.values[b] || room[b] - room[a];
const byCost = (a, b) => expense.values[a] - expense.values[b] || bySpeed(a, b);
const least = (among, order) => among.reduce((best, point) => (order(point, best) < 0 ? point : best));

function verdictText(point) {
  return `${VERDICT_NAMES[verdicts[point]]}${Number.isFinite(room[point]) ? `, ${roomText(room[point])}` : ""}`;
}

function describePoint(point) {
  return [
    `${timeText(step[point])} and ${rounded(hours[point])} GPU-hours a step${Number.isFinite(money[point]) ? `, which cost ${rounded(money[point])}` : ""}`,
    ...settingsOf(point),
    `${verdictText(point)}${Number.isFinite(peak[point]) ? `; peak ${bytesText(peak[point])}` : ""}`,
    noteOf(point),
  ];
}
