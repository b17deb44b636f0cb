// What both pages use. Data reaches the page only as text nodes, never as markup.
/* exported data, main, element, section, card, select, legend, colour, themeColour, rounded, timeText, bytesText, percent,
   ticks, showTip, hideTip, withTip */
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
document.title = data.title;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(title, controls, ...children) {
  return element("section", {}, element("header", {}, element("h2", {}, title), ...controls), ...children);
}

function card(value, label, tone = "") {
  return element("div", {}, element("strong", { className: tone }, value), element("span", { className: "faint" }, label));
}

function select(label, choices, chosen, onChange) {
  const made = element("select", { ariaLabel: label, title: label }, ...choices.map((text) => element("option", {}, text)));
  made.selectedIndex = chosen;
  made.onchange = () => onChange(made.selectedIndex);
  return made;
}

// Each of these shows on a light page and on a dark one.
function colour(index) {
  const colours = ["#4c8bd9", "#e8913a", "#48a868", "#b06fd0", "#d9596b", "#3fb3b8", "#c2a832", "#a3785a", "#e285bd", "#7d86e8", "#8a939e", "#8fb548"];
  return colours[index % colours.length];
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// Each entry is [name, colour].
function legend(entries) {
  const item = ([name, background]) => element("span", {}, element("i", { style: `background: ${background}` }), name);
  return element("div", { className: "legend" }, ...entries.map(item));
}

function rounded(value) {
  return Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : String(Number(value.toPrecision(3)));
}

function timeText(seconds) {
  if (seconds === 0 || seconds >= 1) return `${rounded(seconds)} s`;
  return seconds >= 1e-3 ? `${rounded(seconds * 1e3)} ms` : `${rounded(seconds * 1e6)} µs`;
}

function bytesText(bytes) {
  return Math.abs(bytes) >= 2 ** 30 ? `${rounded(bytes / 2 ** 30)} GiB` : `${rounded(bytes / 2 ** 20)} MiB`;
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

// About `count` round values from `low` to `high`.
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let n = Math.ceil(low / step); n * step <= high && values.length <= 2 * count; n++) {
    values.push(Number((n * step).toPrecision(13)));
  }
  return values;
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.textContent = lines.join("\n");
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4))}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}

function withTip(target, lines) {
  target.onpointermove = (event) => showTip(event, lines);
  target.onpointerleave = hideTip;
  return target;
}
