// Draws the service's numbers as SVG, in the page's own colours and at the width that there is.

import { box, fill } from "./dom.js";

const MARGIN = { top: 34, right: 14, bottom: 46, left: 48 };
const PIXELS_A_LETTER = 7;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

/** About `count` round numbers from `low` to `high`. */
export function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const step = [1, 2, 5, 10]
    .map((lead) => lead * 10 ** Math.floor(Math.log10(rough)))
    .find((size) => size >= 0.8 * rough);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

export const percentAxis = (label, low, high) => ({
  label,
  low,
  high,
  write: (value) => `${Number((100 * value).toPrecision(6))}%`,
});

/**
 * An axis is { label, low, high, write(value) }, and may have `ticks(count)`. A layer is a function of the two scales,
 * as those below make.
 */
export function chart(aspect = 0.5) {
  const node = box("chart");
  let content = null;
  let drawnWidth = 0;

  function draw() {
    drawnWidth = node.clientWidth;
    fill(node, content && drawnWidth && picture(content, drawnWidth, Math.max(drawnWidth * aspect, 250)));
  }
  new ResizeObserver(() => node.clientWidth !== drawnWidth && requestAnimationFrame(draw)).observe(node);

  /** `next` is { alt, x, y, layers }, or null for nothing. */
  function show(next) {
    content = next;
    draw();
  }
  return { node, show };
}

function picture({ alt, x, y, layers }, width, height) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const scale = (axis, from, to) => (value) => from + ((to - from) * (value - axis.low)) / (axis.high - axis.low);
  const at = { x: scale(x, left, right), y: scale(y, bottom, top), left, right, top, bottom };
  const ticks = (axis, count) => axis.ticks?.(count) ?? roundTicks(axis.low, axis.high, count);
  const across = ticks(x, Math.max((right - left) / 90, 4)); // asking for fewer can leave only one
  const text = (words, room, attributes) => shape("text", attributes, shortened(words, room));
  return shape(
    "svg",
    { width, height, role: "img", "aria-label": alt },
    ticks(y, 5).map((tick) => [
      shape("line", { class: "grid", x1: left, x2: right, y1: at.y(tick), y2: at.y(tick) }),
      text(y.write(tick), 70, { x: left - 6, y: at.y(tick) + 4, "text-anchor": "end" }),
    ]),
    across.map((tick) => {
      const words = shortened(x.write(tick), (right - left) / across.length + 14);
      return shape("text", { x: within(at.x(tick), words, 0, width), y: bottom + 18, "text-anchor": "middle" }, words);
    }),
    text(y.label, width, { class: "title", x: 0, y: 12 }),
    text(x.label, width - left, { class: "title", x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }),
    layers.filter(Boolean).map((layer) => layer(at)),
  );
}

function shortened(words, pixels) {
  const letters = Math.max(Math.floor(pixels / PIXELS_A_LETTER), 3);
  return words.length > letters ? `${words.slice(0, letters - 1)}…` : words;
}

/** Where to centre the words so that they stay between two edges. */
function within(centre, words, from, to) {
  const half = (PIXELS_A_LETTER * words.length) / 2;
  return Math.min(Math.max(centre, from + half), to - half);
}

/** A point is [x, y] or [x, y, low, high]. One with no y breaks a line or a band in two. */
function runsOf(points) {
  const runs = [[]];
  for (const point of points) point[1] === null ? runs.push([]) : runs.at(-1).push(point);
  return runs.filter((run) => run.length);
}

const outline = (at, points) => points.map(([x, y]) => `${at.x(x)},${at.y(y)}`).join(" ");

export const line = (style, points) => (at) =>
  runsOf(points).map((run) => shape("polyline", { class: `line ${style}`, points: outline(at, run) }));

export const band = (points) => (at) =>
  runsOf(points).map((run) => {
    const edge = (side) => run.map((point) => [point[0], point[side] ?? point[1]]);
    return shape("polygon", { class: "band", points: outline(at, [...edge(2), ...edge(3).reverse()]) });
  });

export const whiskers = (points) => (at) =>
  runsOf(points)
    .flat()
    .map(([x, y, low, high]) => [
      shape("line", { class: "whisker", x1: at.x(x), x2: at.x(x), y1: at.y(low ?? y), y2: at.y(high ?? y) }),
      shape("circle", { class: "dot", cx: at.x(x), cy: at.y(y), r: 3.5 }),
    ]);

export const shade = (from, to) => (at) =>
  from < to &&
  shape("rect", { class: "shade", x: at.x(from), width: at.x(to) - at.x(from), y: at.top, height: at.bottom - at.top });

/** A dot with words above it, or below it if `rise` is negative. */
export const marker =
  (style, [x, y], words, rise) =>
  (at) =>
    shape(
      "g",
      { class: `marker ${style}` },
      shape("line", { x1: at.x(x), x2: at.x(x), y1: at.y(y), y2: at.bottom }),
      shape("circle", { cx: at.x(x), cy: at.y(y), r: 6 }),
      shape(
        "text",
        { x: within(at.x(x), `${words}   `, at.left, at.right), y: at.y(y) - rise, "text-anchor": "middle" },
        words,
      ),
    );
