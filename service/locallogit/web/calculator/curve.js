// The risk along one predictor, with the rest as in the case. The case is marked on it, and so is a what-if.

import { Activity } from "../shared/activity.js";
import { band, chart, line, marker, percentAxis, shade, whiskers } from "../shared/chart.js";
import { field, option, select } from "../shared/controls.js";
import { card, fill, help } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { isDoubtful } from "./answer.js";
import { choicesOf, hasTime, positionOf, typicalOf, usualRange, valueAt } from "./values.js";
import { whatIf } from "./what-if.js";

const POINTS = 60;
const MOST_LEVELS = 12;

export function curveCard(schema, suppose, contrast, leaving) {
  const activity = new Activity(leaving);
  const drawing = chart(0.44);
  const caption = help();
  const along = select(schema.columns.map(({ name }) => option(name, words.label(schema, name))));
  const supposing = whatIf(schema, suppose, contrast, draw, leaving);
  const picker = field("Along", along);
  const node = card("How the risk changes", picker, drawing.node, caption, activity.node, supposing.node);
  let shown = null; // the arguments of `show`
  let curve = null;

  node.classList.add("curve");
  picker.hidden = schema.columns.length < 2;
  const first = schema.columns.find(({ name }) => name === history.state?.along);
  along.value = (first ?? schema.columns.find((column) => !choicesOf(column)) ?? schema.columns[0]).name;
  along.onchange = () => {
    place.note({ along: along.value });
    if (shown) show(...shown);
  };

  function wait() {
    activity.stop();
    supposing.wait();
    shown = null;
    drawing.node.ariaBusy = "true";
  }

  /** `prediction` is null if `row` is not whole, and `isFaulty` if that is for a value that cannot be read. */
  function show(row, prediction, isFaulty) {
    wait();
    shown = [row, prediction, isFaulty];
    const column = schema.columns.find(({ name }) => name === along.value);
    const whole = Object.fromEntries(
      schema.columns.map((one) => [one.name, Object.hasOwn(row, one.name) ? row[one.name] : typicalOf(one)]),
    );
    const isAnswered = prediction?.status === "ok";
    const isKnown =
      isAnswered &&
      row[column.name] !== null &&
      !(prediction.flags.includes("missing_value") && prediction.causes.includes(column.name));
    const own = isKnown ? positionOf(column, row[column.name]) : null;
    const positions = gridOf(column, own);
    const isMuted = isFaulty || (isAnswered && isDoubtful(prediction));
    activity.run(async (signal) => {
      const risks = await suppose(
        positions.map((at) => ({ ...whole, [column.name]: valueAt(column, at) })),
        signal,
      );
      curve = { column, positions, risks, own, prediction, isMuted };
      supposing.show(column, row, isAnswered && !isMuted ? prediction : null);
      draw(null);
      drawing.node.ariaBusy = null;
      drawing.node.classList.toggle("muted", isMuted);
      fill(caption, captionOf(schema, curve, Object.keys(row)));
    });
  }

  /** `other` is the what-if, as { position, probability }. */
  function draw(other) {
    drawing.show(contentOf(schema, curve, other));
  }

  return { node, wait, show };
}

/** Evenly, as far as the column's values allow. */
const spaced = (column, from, to, steps) =>
  Array.from({ length: steps + 1 }, (_, step) =>
    positionOf(column, valueAt(column, from + ((to - from) * step) / steps)),
  );

/** The case's own position is among them, so that the curve passes through its risk. */
function gridOf(column, own) {
  const choices = choicesOf(column);
  const [low, high] = choices ? [] : usualRange(column);
  const [from, to] = [Math.min(low, own ?? low), Math.max(high, own ?? high)];
  const grid = choices ? [...choices.keys()].slice(0, MOST_LEVELS) : spaced(column, from, to, POINTS);
  return [...new Set(own === null ? grid : [...grid, own])].sort((a, b) => a - b);
}

function contentOf(schema, { column, positions, risks, own, prediction, isMuted }, other) {
  const isDiscrete = Boolean(choicesOf(column));
  const xOf = (position) => (isDiscrete ? positions.indexOf(position) : position);
  const points = risks.map((risk, index) => [xOf(positions[index]), risk.probability, risk.conf_low, risk.conf_high]);
  const x = isDiscrete ? levelAxis(column, positions) : rangeAxis(column, positions);
  const highest = Math.max(1e-6, ...points.flatMap(([, risk, , high]) => [risk, high]), other?.probability ?? 0);
  const isOtherShown = other && xOf(other.position) >= x.low && xOf(other.position) <= x.high;
  const isOtherAbove = isOtherShown && other.probability > prediction.probability;
  const ownWords = own !== null && (isMuted ? "This case" : `This case ${format.percent(prediction.probability)}`);
  const label = words.labelWithUnit(schema, column.name);
  return {
    alt: `${words.risk(schema)} along ${label}${ownWords ? `. ${ownWords} at ${format.cell(valueAt(column, own))}` : ""}`,
    x: { ...x, label },
    y: percentAxis(words.risk(schema), 0, Math.min(1, 1.1 * highest)),
    layers: [
      !isDiscrete && shade(x.low, positionOf(column, column.min)),
      !isDiscrete && shade(positionOf(column, column.max), x.high),
      ...(isDiscrete ? [whiskers(points)] : [band(points), line("main", points)]),
      isOtherShown &&
        marker(
          "other",
          [xOf(other.position), other.probability],
          `What if ${format.percent(other.probability)}`,
          isOtherAbove ? 14 : -22,
        ),
      ownWords && marker("own", [xOf(own), prediction.probability], ownWords, isOtherAbove ? -22 : 14),
    ],
  };
}

const levelAxis = (column, positions) => ({
  low: -0.5,
  high: positions.length - 0.5,
  ticks: () => [...positions.keys()],
  write: (index) => format.cell(valueAt(column, positions[index])),
});

function rangeAxis(column, positions) {
  const [low, high] = positions.length > 1 ? [positions[0], positions.at(-1)] : [positions[0] - 1, positions[0] + 1];
  if (column.type !== "date") return { low, high, write: format.inFull };
  const ticks = (count) => [...new Set(spaced(column, low, high, Math.floor(count * (hasTime(column) ? 0.4 : 0.6))))];
  return { low, high, ticks, write: (position) => valueAt(column, position) };
}

function captionOf(schema, { column, positions, risks }, given) {
  const others = schema.columns.filter((other) => other !== column);
  const blank = others.filter(({ name }) => !given.includes(name));
  const typical = (one) => `${words.label(schema, one.name)} ${words.valueWithUnit(schema, one.name, typicalOf(one))}`;
  const levels = choicesOf(column)?.length;
  return [
    `With its 95% confidence interval${others.length > blank.length ? ", and the other values as in this case" : ""}. `,
    blank.length > 3 && "Values not yet given are typical ones. ",
    blank.length > 0 && blank.length <= 3 && `For a typical ${format.listed(blank.map(typical))}. `,
    risks.some(({ status }) => status !== "ok") && "It is blank where no risk can be given. ",
    levels > positions.length && `These are ${positions.length} of ${format.count(levels)} choices.`,
  ];
}
