// The service's numbers as text. Rounding is all that happens here.

import { additiveWon } from "./variants.js";

const UNDEFINED = "–";
const LOCALE = "en-US"; // as the service writes numbers, and as it reads them

export const count = (value) => Math.round(value).toLocaleString(LOCALE);

export const counted = (value, noun) => `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

export const fixed = (value, decimals) => (value === null ? UNDEFINED : value.toFixed(decimals).replace("-", "−"));

export function significant(value, digits = 3) {
  if (value === null) return UNDEFINED;
  const size = Math.abs(value);
  if (size >= 10 ** (digits - 1) && size < 1e6) return fixed(value, 0);
  return value.toPrecision(digits).replace(/^-/, "−");
}

/** A ratio such as 1.0004 keeps the digits that tell it from 1. */
export function ratio(value) {
  const zeros = value === null || value === 1 ? 0 : -Math.floor(Math.log10(Math.abs(value - 1)));
  return zeros > 1 ? value.toFixed(Math.min(zeros + 1, 8)) : significant(value);
}

/** Never 0% or 100%, which would claim certainty. */
export function percent(probability) {
  if (probability === null) return UNDEFINED;
  if (probability < 1e-6) return "<0.0001%";
  if (probability > 0.9999) return ">99.99%";
  const share = 100 * probability;
  return `${share < 1 ? share.toPrecision(2) : share.toFixed(share > 99 ? 2 : 1)}%`;
}

export const kind = (model) => model.kind[0].toUpperCase() + model.kind.slice(1);

/** A column's label and unit if the model has them, and otherwise its name. */
export function column({ labels }, name) {
  const { label, unit } = (labels && Object.hasOwn(labels.columns, name) && labels.columns[name]) || {};
  return (label ?? name) + (unit ? ` (${unit})` : "");
}

export const level = (confidence) => `${Number((100 * confidence).toPrecision(6))}%`;

export const pValue = (value) => (value !== null && value < 0.001 ? "<0.001" : fixed(value, 3));

/** A number or a date from the data. */
export const cell = (value) => String(typeof value === "number" ? Number(value.toPrecision(10)) : value);

export const range = ({ min, max }) => (min === null ? "" : `${cell(min)} to ${cell(max)}`);

export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

export const widths = (bandwidth) =>
  listed(Object.entries(bandwidth).map(([term, width]) => `${term} ± ${Number(width.toPrecision(3))}`));

export function storedWindow(model) {
  const { bandwidth, span, smooth } = model;
  if (additiveWon(model)) return "none, as the additive model was chosen";
  if (bandwidth) return widths(bandwidth);
  if (span === null) return "no smoothing";
  return span < 1 ? `the nearest ${level(span)} of rows by ${listed(smooth)}` : `span ${span} over ${listed(smooth)}`;
}
