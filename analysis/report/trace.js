// The page of a trace.
/* global data, main, element, section, card, legend, folded, colour, themeColour, textWidth, rounded, counted, timeText, bytesText, roomText,
   percent, onNewWidth, box, track, stackedTrack, barRow, drawPlots, timePlots, isStream, timelineSection, result, tightestGroup, peakSentence,
   memorySection, rolloutCards, rolloutSections, idleSentence, idleSection */
"use strict";

const MOST_PROBLEMS = 20;
const LEAST_CHANCE_SHOWN = 0.001;
// The problems are listed in this order, since the many groups of devices would bury the others.
const PROBLEM_KINDS = new Map([
  ["host_memory", { title: "Host RAM", cause: "a node runs out of RAM" }],
  ["kv_cache", { title: "KV cache", cause: "the KV cache is too small" }],
  ["device_memory", { title: "GPU memory" }],
]);

function verdictCard() {
  const room = tightestGroup.capacity - tightestGroup.peak;
  const margin = `${roomText(room)} on the fullest device`;
  if (result.too_close_to_call) return card(result.fits ? "Barely fits" : "Barely does not fit", `${margin}: too close to call`, "warning");
  if (result.fits) return card("Fits", margin, "good");
  const causes = result.problems.map(({ kind, message }) => (PROBLEM_KINDS.has(kind) ? PROBLEM_KINDS.get(kind).cause : message));
  return card("Does not fit", [...new Set([room < 0 && margin, ...causes])].filter(Boolean).join("; "), "bad");
}

function mainCards() {
  const [low, high] = result.step_range_s ?? [];
  const cards = [
    verdictCard(),
    card(timeText(result.step_s), low < high ? `a step; four times in five, ${timeText(low)} to ${timeText(high)}` : "a step"),
    card(rounded((result.step_s * data.devices) / 3600), `GPU-hours a step, on ${counted(data.devices, "GPU")}`),
  ];
  if (result.tokens_per_s_per_gpu) cards.push(card(rounded(result.tokens_per_s_per_gpu), "tokens/s per GPU"));
  if (Number.isFinite(result.cost_per_step)) cards.push(card(rounded(result.cost_per_step), "is the cost of a step"));
  if (Number.isFinite(result.total_time_s)) {
    const cost = Number.isFinite(result.total_cost) ? `, which costs ${rounded(result.total_cost)}` : "";
    cards.push(card(`${rounded(result.total_time_s / 3600)} h`, `for the whole run${cost}`));
  }
  return element("div", { className: "cards" }, ...cards);
}

// One line of a list of findings.
const finding = (title, text, tone = "") => element("p", { className: "finding" }, element("strong", { className: tone }, title), element("span", {}, text));

function problemSections() {
  const rank = ({ kind }) => [...PROBLEM_KINDS.keys()].indexOf(kind);
  const problems = [...result.problems].sort((a, b) => rank(a) - rank(b));
  const lines = problems.map(({ kind, message }, index) =>
    finding(kind === problems[index - 1]?.kind ? "" : PROBLEM_KINDS.get(kind)?.title ?? kind, message, "bad"));
  if (lines.length === 0) return [];
  const advice = element("span", { className: "faint" }, "sim fit looks for changes that make it fit");
  const title = `Why it does not fit: ${counted(lines.length, "problem")}`;
  return [Object.assign(section(title, [advice], ...folded(lines, MOST_PROBLEMS, "problem")), { id: "problems" })];
}

function overflowText({ rpc, chance, safe_micro_tokens: tokens, safe_micro_batch: batch }) {
  const cures = [tokens && `micro_tokens: ${tokens}`, batch && `micro_batch: ${batch}`].filter(Boolean).join(" or ") || "no size of micro-batch";
  return `If long sequences meet in ${rpc}, it runs out of memory. The chance is ${chance > 0.99 ? "over 99" : Number((100 * chance).toPrecision(2))}% ` +
    `in 1,000 steps, and ${cures} makes it 0.`;
}

function findings() {
  const host = result.host_peak_bytes > 0 ? ` The job takes ${bytesText(result.host_peak_bytes)} of the fullest node's RAM.` : "";
  return element("section", { id: "findings" },
    finding("Time", data.bottleneck),
    finding("Idle", idleSentence()),
    finding("Memory", peakSentence(tightestGroup) + host),
    ...(result.overflows ?? []).filter(({ chance }) => chance >= LEAST_CHANCE_SHOWN).map((one) => finding("Risk", overflowText(one), "warning")),
    ...(result.notes ?? []).map((note) => finding("Note", note)),
    ...(result.caveats ?? []).map((caveat, index) => finding(index === 0 ? "Caveats" : "", caveat, "warning")));
}

function placementMap() {
  const stride = 2 ** Math.ceil(Math.log2(Math.max(1, data.nodes.length / 4)));
  const marked = data.nodes.map((first, node) => [first / data.devices, node]).filter(([at, node]) => node % stride === 0 && at < 0.85);
  const borders = data.nodes.length <= 64 ? data.nodes.map((first) => first / data.devices) : marked.map(([at]) => at);
  const rows = data.tasks.filter((task) => !task.isSync && task.mesh >= 0).map(({ name, rpc, mesh }) => {
    const { runs, text } = data.meshes[mesh];
    const layout = data.layouts[rpc] || "";
    const boxes = runs.map(([first, end]) => box(first / data.devices, end / data.devices, colour(rpc)));
    const lines = borders.slice(1).map((at) => element("div", { className: "tick", style: `left: ${100 * at}%` }));
    return barRow(name, track([...boxes, ...lines], [name, `devices ${text}`, layout]), layout);
  });
  const axis = marked.map(([at, node]) => element("span", { style: `left: ${100 * at}%` }, `node ${node}`));
  return Object.assign(section("Placement", [], ...rows, barRow("", element("div", { className: "track axis" }, ...axis), "")), { id: "placement" });
}

function timeBreakdown() {
  const partsOf = data.rpcs.map(() => []);
  for (const [rpc, part, seconds] of data.parts) partsOf[rpc].push([part, seconds]);
  const totals = partsOf.map((parts) => parts.reduce((sum, [, seconds]) => sum + seconds, 0));
  const longest = Math.max(...totals);
  const rows = data.tasks.filter((task) => !task.isSync).map(({ name, rpc, critical }) => {
    const lines = [...partsOf[rpc]].sort((a, b) => b[1] - a[1])
      .map(([part, seconds]) => `${data.timeParts[part]}: ${timeText(seconds)}, ${percent(seconds / totals[rpc])}`);
    const bar = stackedTrack(partsOf[rpc].map(([part, seconds]) => [seconds, colour(part)]), longest, [`${name}: ${timeText(totals[rpc])}`, ...lines]);
    return barRow(name, bar, `${timeText(totals[rpc])}; ${percent(critical / (data.makespan || 1))} of the critical path`);
  });
  const used = [...new Set(data.parts.map(([, part]) => part))].sort((a, b) => a - b);
  return Object.assign(section("Where each RPC's time goes", [], ...rows, legend(used.map((part) => [data.timeParts[part], colour(part)]))), { id: "parts" });
}

// On a phone, or if a name is too long for the margin, each name gets a line above its bar.
function layOut() {
  const margin = parseFloat(themeColour("labels"));
  main.classList.toggle("stacked", margin < 100 || data.tasks.some(({ name }) => textWidth(name) > margin - 12));
  drawPlots();
}

main.append(
  element("h1", {}, data.title), mainCards(), ...data.rollouts.flatMap(rolloutCards), ...problemSections(), findings(), placementMap(),
  timePlots([timelineSection(), ...data.rollouts.flatMap(rolloutSections), memorySection()], isStream ? 6 : 3), idleSection(), timeBreakdown());
onNewWidth(layOut);
