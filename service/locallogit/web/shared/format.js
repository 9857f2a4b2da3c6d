// The service's numbers as text. Rounding is all that happens here.

const UNDEFINED = "–";
const LOCALE = "en-US"; // as the service writes numbers, and as it reads them

const withMinus = (text) => text.replace(/^-/, "−");

export const count = (value) => Math.round(value).toLocaleString(LOCALE);

export const counted = (value, noun) => `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

export const fixed = (value, decimals) => (value === null ? UNDEFINED : withMinus(value.toFixed(decimals)));

export function significant(value, digits = 3) {
  if (value === null) return UNDEFINED;
  const size = Math.abs(value);
  return withMinus(size >= 10 ** (digits - 1) && size < 1e6 ? count(value) : value.toPrecision(digits));
}

/** A ratio such as 1.0004 keeps the digits that tell it from 1. */
export function ratio(value) {
  const zeros = value === null || value === 1 ? 0 : -Math.floor(Math.log10(Math.abs(value - 1)));
  return zeros > 2 ? value.toFixed(Math.min(zeros + 1, 8)) : significant(value);
}

/** Never 0% or 100%, which would claim certainty. */
export function percent(probability) {
  if (probability === null) return UNDEFINED;
  if (probability < 1e-6) return "<0.0001%";
  if (probability > 0.9999) return ">99.99%";
  const share = 100 * probability;
  return `${share < 1 ? share.toPrecision(2) : share.toFixed(share > 99 ? 2 : 1)}%`;
}

/** Of what was counted, and so may be none or all. */
export const share = (value) => (value === null ? UNDEFINED : `${(100 * value).toFixed(1)}%`);

/** A difference of two risks in percentage points, with its sign. */
export function points(difference) {
  if (difference === null) return UNDEFINED;
  const size = Math.abs(100 * difference);
  if (size < 1e-4) return "0";
  return (difference < 0 ? "−" : "+") + (size < 0.1 ? size.toPrecision(1) : size.toFixed(1));
}

export const between = (low, high, write) => `${write(low)} to ${write(high)}`;

export const level = (confidence) => `${Number((100 * confidence).toPrecision(6))}%`;

export const pValue = (value) => (value !== null && value < 0.001 ? "<0.001" : fixed(value, 3));

/** A value from the data. A number keeps its whole part, and about four digits in all. */
export function cell(value) {
  if (typeof value === "boolean") return String(value).toUpperCase();
  if (typeof value !== "number") return value ?? "missing";
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-4)) return withMinus(value.toExponential(2));
  return withMinus(
    size >= 1e4 ? count(value) : String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(4))),
  );
}

export const inFull = (value) =>
  withMinus(value.toLocaleString(LOCALE, { maximumSignificantDigits: 12, useGrouping: "min2" }));

export const range = ({ min, max }) => (min === null ? "" : between(min, max, cell));

export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
