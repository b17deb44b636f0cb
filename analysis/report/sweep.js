// The page of a sweep.
/* global data, main, element, section, card, colour, rounded, timeText, percent, onNewWidth, points, varied, step, expense, FITS, BARELY, verdicts,
   fits, isFront, settingsOf, bySpeed, byCost, least, verdictText, shape, diamond, figureAxis, chart, curveSection, pointTable */
"use strict";

const [FRONT_COLOUR, OTHER_COLOUR] = [colour(0), colour(10)];
const fitting = points.filter(fits);
const roomy = fitting.filter((point) => verdicts[point] === FITS);

// If the best point barely fits, the best with room to spare follows it.
function bestCards(adjective, order, figureOf) {
  const cardOf = (point, title) => {
    const made = card(figureOf(point), title);
    made.classList.add("best");
    made.append(...settingsOf(point).map((setting) => element("div", { className: "setting" }, setting)));
    made.append(element("div", { className: `faint ${verdicts[point] === BARELY ? "warning" : ""}` }, verdictText(point)));
    return made;
  };
  const best = least(fitting, order);
  return [cardOf(best, adjective), ...(verdicts[best] === BARELY && roomy.length > 0 ? [cardOf(least(roomy, order), `${adjective} with room`)] : [])];
}

function summary() {
  const tight = fitting.length - roomy.length;
  const caveat = tight > 0 ? `, but ${rounded(tight)} barely: an estimate within ${percent(data.tooCloseShare)} of capacity is too close to call` : "";
  const tone = roomy.length > 0 ? "good" : tight > 0 ? "warning" : "bad";
  const cards = [card(`${rounded(fitting.length)} of ${rounded(points.length)}`, `points fit${caveat}`, tone)];
  if (fitting.length > 0) {
    cards.push(...bestCards("fastest", bySpeed, (point) => timeText(step[point])));
    cards.push(...bestCards("cheapest", byCost, expense.text));
  }
  return element("div", { className: "cards" }, ...cards);
}

// It names the marks of both charts that are in use.
function markKey() {
  const dot = (attributes) => shape("circle", { cx: 11, cy: 6, r: 4, stroke: OTHER_COLOUR, fill: OTHER_COLOUR, ...attributes });
  const arrow = shape("path", { d: "M11 1L16 10H6Z", stroke: OTHER_COLOUR, fill: "none" });
  const marks = [
    [fitting.length > 0, dot({ stroke: FRONT_COLOUR, fill: FRONT_COLOUR }), "the front: nothing is both faster and cheaper"],
    [fitting.some((point) => !isFront(point)), dot({}), "fits"],
    [fitting.length > roomy.length, diamond(11, 6, 5.2, OTHER_COLOUR), "barely fits"],
    [points.some((point) => !fits(point) && Number.isFinite(step[point])), dot({ fill: "none" }), "does not fit"],
    [main.querySelector(".beyond"), arrow, "does not fit, and lies beyond the edge"],
  ];
  const entry = ([, mark, name]) => element("span", {}, shape("svg", { viewBox: "0 0 22 12" }, mark), name);
  return element("div", { className: "key faint" }, ...marks.filter(([isUsed]) => isUsed).map(entry));
}

// Gives the section, and a function that draws it once it is on the page.
function frontSection() {
  const holder = element("div");
  const replayed = points.filter((point) => Number.isFinite(step[point]));
  const [across, up] = [(point) => step[point], (point) => expense.values[point]];
  const redraw = () => {
    const plot = chart(holder.clientWidth, figureAxis("step, s", replayed, across, false), figureAxis(expense.title, replayed, up, false), across, up);
    plot.add(replayed.filter((point) => !isFront(point)), OTHER_COLOUR);
    plot.add(replayed.filter(isFront).sort(bySpeed), FRONT_COLOUR, {}, 4).classList.add("pareto");
    holder.replaceChildren(plot.figure);
    holder.append(markKey());
  };
  return [Object.assign(section("Pareto front", [], holder), { id: "front" }), redraw];
}

const charts = step.some(Number.isFinite) ? [...(varied.length > 0 ? [curveSection()] : []), frontSection()] : [];
main.append(element("h1", {}, data.title), summary(), element("div", { className: "charts" }, ...charts.map(([made]) => made)), pointTable());
onNewWidth(() => charts.forEach(([, redraw]) => redraw()));
