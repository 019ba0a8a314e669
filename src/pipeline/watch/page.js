"use strict";
// Draws a view. Whatever comes from the run goes in as text nodes, never as markup.

const [WIDTH, HEIGHT] = [900, 540];
const METRES_PER_DEGREE = 111195;
const FATES = ["read", "skipped", "filtered", "rejected", "late", "pruned", "evicted"];
const byId = (id) => document.getElementById(id);

let view = JSON.parse(byId("view").textContent);
// Until the map is moved by hand, it is fitted to the records.
let chosenCamera = null;
let camera = null;

function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "path", "text", "title"].includes(tag);
  const element = document.createElementNS(`http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

const stroke = (kind, d, width, opacity = 1) => make("path", { class: kind, d, "stroke-width": width, opacity });
const whole = (number) => Math.round(number).toLocaleString("en");
const rough = (number) => String(Number(number.toPrecision(3)));
const isGlobe = () => view.axes[0] !== "x";

// In the largest of the units that it fills; each is a size and a name.
function inUnits(number, units) {
  const [size, name] = units.findLast(([size]) => number >= size) ?? units[0];
  return rough(number / size) + name;
}

const lengthUnits = () =>
  ({ lon: [[1, " m"], [1000, " km"]], ra: [[1, "″"], [60, "′"], [3600, "°"]], x: [[1, ""]] })[view.axes[0]];
const length = (number) => inUnits(number, lengthUnits());
const bytes = (number) => inUnits(number, [[1e3, " kB"], [1e6, " MB"], [1e9, " GB"], [1e12, " TB"]]);
const duration = (seconds) => inUnits(seconds, [[1e-6, " µs"], [1e-3, " ms"], [1, " s"], [60, " min"], [3600, " h"], [86400, " d"]]);
const eastOf = (x, centre) => (isGlobe() ? ((((x - centre) % 360) + 540) % 360) - 180 : x - centre);
const widthOf = ([west, , east]) => (east < west ? east - west + 360 : east - west);

// A camera that shows these frames in a box. North is up, and the sky is seen from below.
function fit(frames, width, height) {
  const mean = (of) => frames.reduce((sum, frame) => sum + of(((frame[0] + widthOf(frame) / 2) * Math.PI) / 180), 0);
  const middle = isGlobe() ? (Math.atan2(mean(Math.sin), mean(Math.cos)) * 180) / Math.PI : 0;
  const xs = frames.flatMap((frame) => [0, widthOf(frame)].map((more) => eastOf(frame[0], middle) + more));
  const ys = frames.flatMap((frame) => [frame[1], frame[3]]);
  const [[west, east], [south, north]] = [xs, ys].map((all) => (all.length ? [Math.min(...all), Math.max(...all)] : [0, 1]));
  const y = (south + north) / 2;
  const squeeze = isGlobe() ? Math.max(Math.cos((y * Math.PI) / 180), 0.01) : 1;
  const scale = 0.9 * Math.min(width / ((east - west) * squeeze), height / (north - south));
  const across = view.axes[0] === "ra" ? -squeeze : squeeze;
  return { x: middle + (west + east) / 2, y, across, scale: Number.isFinite(scale) ? scale : 1, width, height };
}

function place({ x, y, across, scale, width, height }, frame) {
  const half = widthOf(frame) / 2;
  const centre = [width / 2 + eastOf(frame[0] + half, x) * across * scale, height / 2 - ((frame[1] + frame[3]) / 2 - y) * scale];
  return [...centre, Math.abs(2 * half * across * scale), (frame[3] - frame[1]) * scale];
}

const point = ([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`;
const dots = (places) => places.map((at) => `M${point(at)}h0`).join("");
const line = (places) => `M${places.map(point).join("L")}`;
const box = ([x, y, width, height]) => `M${point([x - width / 2, y - height / 2])}h${width}v${height}h${-width}z`;

// Shapes too small to see become dots.
function shapes(kind, places, dotSize, opacity) {
  const isLarge = (at) => at[2] + at[3] > 4;
  return [
    stroke(kind, places.filter(isLarge).map(box).join(""), 1, opacity),
    stroke(kind, dots(places.filter((at) => !isLarge(at))), dotSize, opacity),
  ];
}

// A round length of at most `most` pixels, true at the middle of the picture.
function scaleBar({ scale, height }, most) {
  const perPixel = ({ lon: METRES_PER_DEGREE, ra: 3600, x: 1 })[view.axes[0]] / scale;
  const [unit] = lengthUnits().findLast(([size]) => size <= most * perPixel) ?? [1];
  const power = unit * 10 ** Math.floor(Math.log10((most * perPixel) / unit));
  const round = [5, 2, 1].map((step) => step * power).find((it) => it <= most * perPixel) ?? power;
  const bar = stroke("scale", `M8 ${height - 12}v4h${round / perPixel}v-4`, 1);
  return [bar, make("text", { x: 14 + round / perPixel, y: height - 6 }, length(round))];
}

function drawMap() {
  const region = view.stats.region ? [view.stats.region] : [];
  const results = [...view.pairs, ...view.matches].flatMap((it) => it.frames);
  camera = chosenCamera ?? fit([...view.records.flat(), ...region, ...results], WIDTH, HEIGHT);
  const at = (frames) => frames.map((frame) => place(camera, frame));
  const smaller = ({ frames }) => at(frames).sort((a, b) => a[2] + a[3] - b[2] - b[3])[0];
  byId("map").replaceChildren(
    ...["left", "right", "matcher"].flatMap((kind, side) => shapes(kind, at(view.records[side]), 2.4, 0.75)),
    stroke("region", at(region).map(box).join(""), 1.2),
    stroke("pair", view.pairs.map((it) => line(at(it.frames))).join(""), 1, 0.5),
    stroke("pair", dots(view.pairs.map(smaller)), 4),
    stroke("match", view.matches.map((it) => line(at(it.frames))).join(""), 1.4),
    stroke("match", dots(view.matches.flatMap((it) => at(it.frames))), 6),
    ...scaleBar(camera, 160),
  );
  const keys = [
    ["left", view.records[1].length ? "left" : "records", view.records[0].length],
    ["right", "right", view.records[1].length],
    ["matcher", "the matcher's points", view.records[2].length],
    ["pair", "pairs", view.pairs.length],
    ["match", "constellations", view.matches.length],
    ["region", "common region", region.length],
  ];
  const key = ([kind, words]) => make("span", { class: kind }, `${kind === "region" ? "╌" : "●"} ${words}`);
  byId("legend").replaceChildren(...keys.filter((it) => it[2]).map(key));
  byId("caption").textContent = `A sample of the records ${view.finished ? "read" : "held"}, by ${view.axes[0]} and ${view.axes[1]}`;
}

function drawResults() {
  const which = view.finished ? "Some of the" : "Recent";
  const heading = (id, isShown, noun, list) => {
    byId(id).hidden = !isShown;
    byId(id).firstChild.textContent = list.length ? `${which} ${noun}` : `No ${noun}${view.finished ? "" : " yet"}`;
  };
  heading("constellations", view.seeks, "constellations", view.matches);
  heading("meetings", view.joins, "pairs", view.pairs);
  const constellation = ({ frames, labels, length: size }) => {
    const own = fit(frames, 104, 84);
    const places = frames.map((frame) => place(own, frame)).map(([x, y]) => [x + 8, y + 18]);
    return make("svg", { viewBox: "0 0 120 126" },
      make("title", {}, labels.join("\n")), make("text", { x: 8, y: 15 }, `size ${length(size)}`),
      stroke("match", line(places), 1, 0.5), stroke("match", dots(places), 6), ...scaleBar({ ...own, height: 126 }, 50));
  };
  byId("matches").replaceChildren(...view.matches.slice(-6).reverse().map(constellation));
  const pair = ({ labels, length: distance }) => [
    make("p", {}, `${length(distance)} apart`),
    ...["left", "right"].map((kind, side) => make("div", { class: kind, title: labels[side] }, labels[side])),
  ];
  byId("pairs").replaceChildren(...view.pairs.slice(view.seeks ? -5 : -10).reverse().flatMap(pair));
}

function drawFigures(before) {
  const { stats, moments } = view;
  const now = moments.at(-1);
  const rate = (from, to, column) => (to[0] > from[0] ? (to[column] - from[column]) / (to[0] - from[0]) : 0);
  const chart = (...paths) => make("svg", { viewBox: "0 0 100 30", preserveAspectRatio: "none" }, ...paths);
  const history = (kind, column) => {
    // The latest moment may follow the one before too closely to give a rate.
    const steps = moments.filter((moment, at) => at === 0 || moment[0] - moments[at - 1][0] > 0.05);
    const rates = steps.slice(1).map((moment, at) => rate(steps[at], moment, column));
    const places = rates.map((it, at) => [(100 * steps[at + 1][0]) / now[0], 29 - (27 * it) / Math.max(...rates, 1)]);
    const path = stroke(kind, places.length > 1 ? line(places) : "", 1.5);
    path.setAttribute("vector-effect", "non-scaling-stroke");
    return chart(path);
  };
  const bar = (kind, from, to, opacity) => {
    const path = stroke(kind, `M${100 * from} 20H${100 * to}`, 10, opacity);
    path.style.strokeLinecap = "butt";
    return path;
  };
  const tile = (name, value, detail, ...more) => make("section", {}, make("h2", {}, name), make("b", {}, value), make("small", {}, detail), ...more);
  const since = before ?? moments[0];
  const [held, limit] = view.bytes;
  const [least, most] = stats.recall_interval ?? [];
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  byId("tiles").replaceChildren(
    tile("Records a second", whole(rate(since, now, 1)), `${whole(now[1])} in all`, history("left", 1)),
    tile(view.joins ? "Pairs a second" : "Matches a second", whole(rate(since, now, 2)),
      `${whole(now[2])} in all${view.joins && view.seeks ? `, and ${whole(stats.matches)} ${stats.matches === 1 ? "match" : "matches"}` : ""}`, history("pair", 2)),
    tile("Records held", whole(view.held), `${bytes(held)} of ${bytes(limit)}`, chart(bar("scale", 0, 1, 0.12), bar("right", 0, held / limit))),
    stats.recall_estimate === null
      ? tile("Recall", "–", "no estimate")
      : tile("Recall", percent(stats.recall_estimate), least < most ? `${percent(least)} to ${percent(most)}` : "of the pairs",
        chart(bar("scale", 0, 1, 0.12), bar("pair", 0, most, 0.35), bar("pair", 0, stats.recall_estimate))),
    stats.latency_us.max === 0
      ? tile("Latency, median", "–", "no results")
      : tile("Latency, median", duration(stats.latency_us.p50 / 1e6), `99% within ${duration(stats.latency_us.p99 / 1e6)}`),
  );
  const row = (name, cell, values) => make("tr", {}, make("th", {}, name), ...values.map((it) => make(cell, {}, it)));
  const input = ([label, origin]) => row(`${label}: ${origin}`, "td", FATES.map((fate) => whole(stats[label][fate])));
  byId("counts").replaceChildren(row("", "th", FATES), ...view.inputs.map(input));
  const waiting = view.waiting === null ? "" : `; ${view.inputs[view.waiting][1]} waits for memory`;
  byId("state").textContent = `${view.finished ? "ended after" : "running for"} ${duration(now[0])}${waiting}`;
}

function draw(before) {
  drawFigures(before);
  drawMap();
  drawResults();
}

async function follow() {
  try {
    const before = view.moments.at(-1);
    view = await (await fetch("view.json")).json();
    draw(before);
  } catch {
    byId("state").textContent = "the run has ended, or does not answer; this is its last picture";
  }
  setTimeout(follow, 1000);
}

function move(right, down, zoom) {
  const { x, y, across, scale } = camera;
  chosenCamera = { ...camera, x: x + right / (across * scale), y: y - down / scale, scale: scale * zoom };
  drawMap();
}

const map = byId("map");
map.onpointermove = (event) => {
  const pixel = WIDTH / map.getBoundingClientRect().width;
  if (event.buttons) move(-event.movementX * pixel, -event.movementY * pixel, 1);
};
map.onwheel = (event) => {
  event.preventDefault();
  const { left, top, width, height } = map.getBoundingClientRect();
  const zoom = event.deltaY < 0 ? 1.25 : 0.8;
  const share = 1 - 1 / zoom;
  move(((event.clientX - left) / width - 0.5) * WIDTH * share, ((event.clientY - top) / height - 0.5) * HEIGHT * share, zoom);
};
map.ondblclick = () => {
  chosenCamera = null;
  drawMap();
};

draw();
if (!view.finished) setTimeout(follow, 1000);
