// A column's values: as typed, as offered, and as places along an axis.

import * as format from "../shared/format.js";

const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;
const COULD_BE_THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const MILLISECONDS_A_DAY = 86_400_000;
const FEW_DAYS = 7;

/** The values to pick from, or null if the column runs over a range. */
export const choicesOf = (column) => column.levels ?? column.values;

/** How a link says that a value is not known. A level may itself be called NA. */
export function notKnown(column) {
  let text = "NA";
  while (choicesOf(column)?.includes(text)) text = `(${text})`;
  return text;
}

/** The ends are rounded, so those of a few days' times may be whole days. */
export const hasTime = ({ min, max }) =>
  `${min}${max}`.includes(":") || Date.parse(max) - Date.parse(min) < FEW_DAYS * MILLISECONDS_A_DAY;

/** Gives { value, note }, or { fault }, or nothing for a blank. A value that is not known is null. */
export function readTyped(column, typed) {
  const choices = choicesOf(column);
  const picked = choices?.find((value) => String(value) === typed);
  if (picked !== undefined) return { value: picked };
  const text = typed.trim().replace("−", "-");
  if (!text) return {};
  if (text.toUpperCase() === notKnown(column)) return { value: null };
  if (choices) return { fault: `“${typed}” is not one of the choices.` };
  if (column.type === "date") return /^\d{4}-\d\d-\d\d/.test(text) ? { value: text } : { fault: "This is not a date." };
  const pointed = text.replace(",", ".");
  if (COULD_BE_THOUSANDS.test(text))
    return { fault: `Write ${text.replace(",", "")} or ${pointed}, whichever you mean.` };
  if (!PLAIN_NUMBER.test(pointed) || !isFinite(pointed)) return { fault: "Type a plain number, such as 27.5." };
  return { value: Number(pointed), note: pointed !== text && `Read as ${Number(pointed)}.` };
}

/** One that a user could have entered. The service's is a mean even for a column of 0 and 1. */
export function typicalOf(column) {
  const { typical, type } = column;
  const choices = choicesOf(column);
  if (!choices) return type === "date" && typical ? valueAt(column, positionOf(column, typical)) : typical;
  if (type === "category" || type === "boolean") return format.cell(typical);
  const distance = (value) => Math.abs(type === "date" ? Date.parse(value) - Date.parse(typical) : value - typical);
  return choices.reduce((best, value) => (distance(value) < distance(best) ? value : best));
}

export function positionOf(column, value) {
  if (choicesOf(column)) return choicesOf(column).indexOf(value);
  if (column.type !== "date") return value;
  return Date.parse(/T[\d:.]+$/.test(value) ? `${value}Z` : value) / MILLISECONDS_A_DAY; // the service's times are UTC
}

export function valueAt(column, position) {
  if (choicesOf(column)) return choicesOf(column)[position];
  if (column.type !== "date") return position;
  return new Date(position * MILLISECONDS_A_DAY).toISOString().slice(0, hasTime(column) ? 16 : 10);
}

/** The positions between which nearly all of the data lie. */
export const usualRange = (column) => (column.bulk ?? [column.min, column.max]).map((end) => positionOf(column, end));
