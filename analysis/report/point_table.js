// The table of a sweep's points, which any column sorts.
/* global element, section, button, rounded, timeText, bytesText, points, varied, step, hours, peak, room, BARELY, verdicts, fits, isFront, noteOf,
   money, runTime, runCost, bySpeed, VERDICT_NAMES */
/* exported pointTable */
"use strict";

const ROWS_AT_A_TIME = 200;
const LONGEST_UNBROKEN = 20;

// A column has a `title`, the `text` of a point, and a function that gives the `keys` by which points sort.
function pathColumn({ path, texts, codes, numbers, textOf }) {
  const ranks = () => {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const found = [];
    texts.map((_, code) => code).sort((a, b) => compare(texts[a], texts[b])).forEach((code, rank) => (found[code] = rank));
    return found;
  };
  const keys = () => {
    const ofCode = numbers ?? ranks();
    return codes.map((code) => ofCode[code]);
  };
  return { title: path, kind: "path", text: textOf, keys };
}

function figureColumn(title, values, format) {
  return { title, kind: "figure", text: (point) => (Number.isFinite(values[point]) ? format(values[point]) : ""), keys: () => values };
}

const verdictColumn = {
  title: "verdict",
  kind: "verdict",
  text: (point) => `${VERDICT_NAMES[verdicts[point]]}${isFront(point) ? "; on the front" : ""}`,
  keys: () => points.map((point) => (isFront(point) ? -1 : verdicts[point])),
};
const tableColumns = [
  ...varied.map(pathColumn),
  figureColumn("step", step, timeText),
  figureColumn("GPU-hours", hours, rounded),
  ...[["cost", money, rounded], ["whole run", runTime, (seconds) => `${rounded(seconds / 3600)} h`], ["its cost", runCost, rounded]]
    .filter(([, values]) => values.some(Number.isFinite)).map((column) => figureColumn(...column)),
  figureColumn("peak", peak, bytesText),
  figureColumn("to spare", room, bytesText),
  verdictColumn,
];

// A point that lacks the figure comes last in either direction.
function sortedBy(column, sign) {
  const keys = column.keys();
  return [...points].sort((a, b) => Number.isNaN(keys[a]) - Number.isNaN(keys[b]) || sign * (keys[a] - keys[b]) || bySpeed(a, b) || a - b);
}

function pointRow(point) {
  const cells = tableColumns.map(({ kind, text }) =>
    element("td", { className: `${kind} ${text(point).length > LONGEST_UNBROKEN ? "long" : ""}` }, text(point)));
  const verdict = cells[cells.length - 1];
  if (verdicts[point] === BARELY) verdict.classList.add("warning");
  if (noteOf(point)) verdict.append(element("div", { className: "faint" }, noteOf(point)));
  return element("tr", { className: isFront(point) ? "front" : fits(point) ? "" : "unfit" }, ...cells);
}

function pointTable() {
  const [body, count] = [element("tbody"), element("span", { className: "faint" })];
  let order = points;
  const addRows = () => {
    body.append(...order.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME).map(pointRow));
    more.hidden = body.rows.length === points.length;
    count.textContent = `${more.hidden ? "" : `${rounded(body.rows.length)} of ${rounded(points.length)}. `}The front is in bold; a heading sorts`;
  };
  const more = button("Show more points", addRows);
  const sortBy = (column) => {
    const heading = headings[tableColumns.indexOf(column)];
    const direction = heading.ariaSort === "ascending" ? "descending" : "ascending";
    for (const other of headings) other.ariaSort = other === heading ? direction : null;
    order = sortedBy(column, direction === "ascending" ? 1 : -1);
    body.replaceChildren();
    addRows();
  };
  // A zero-width space would spoil a copied path, so the line may break at an element.
  const breakable = (title) => (title.match(/[^.]*\.|[^.]+/g) ?? []).flatMap((part) => [part, element("wbr")]);
  const headings = tableColumns.map((column) =>
    element("th", { className: column.kind }, element("button", { onclick: () => sortBy(column) }, ...breakable(column.title))));
  // A table that is cut starts with the front.
  if (points.length > ROWS_AT_A_TIME) sortBy(verdictColumn);
  else addRows();
  const style = `--path-span: ${12 / Math.max(1, varied.length === 4 ? 2 : Math.min(3, varied.length))}`;
  const holder = element("div", {}, element("table", { style }, element("thead", {}, element("tr", {}, ...headings)), body));
  // The headings stay in sight only if the table has no scroll bar of its own.
  const fitToWidth = () => holder.classList.toggle("scroll", holder.firstChild.offsetWidth > holder.clientWidth);
  new ResizeObserver(() => requestAnimationFrame(fitToWidth)).observe(holder);
  return section("Points", [count], holder, more);
}
