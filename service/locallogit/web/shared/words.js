// What a model is about, in its own labels, and the service's advice without its option names.

import * as format from "./format.js";

const labelsOf = ({ labels }, name) => (labels && Object.hasOwn(labels.columns, name) && labels.columns[name]) || {};

/** Each of these takes a model or its schema. */
export const label = (model, name) => labelsOf(model, name).label ?? name;

export const unit = (model, name) => labelsOf(model, name).unit;

export const labelWithUnit = (model, name) => label(model, name) + (unit(model, name) ? ` (${unit(model, name)})` : "");

export const valueWithUnit = (model, name, value) =>
  value === null ? "not known" : [format.cell(value), unit(model, name)].filter(Boolean).join(" ");

const isCounted = ({ trials, outcome }) => Boolean(trials) || outcome.startsWith("cbind(");

/** As the data have it, such as "type is Yes". */
export const event = (model, is = "is") =>
  isCounted(model)
    ? `one success in ${model.outcome}`
    : `${label(model, model.outcome)} ${is} ${format.cell(model.event)}`;

export function risk(model) {
  if (model.labels?.event) return `Risk of ${model.labels.event}`;
  return `Risk ${isCounted(model) ? "of" : "that"} ${event(model)}`;
}

/** The options that advice may name, as the page's controls are labelled. */
export const CONTROLS = {
  missing: "Missing values",
  missing_in: "Missing in one column",
  not_missing: "Not missing",
  types: "Types",
  decimal: "Decimal mark",
  case: "Case of levels",
  date_format: "Date format",
  header: "Header row",
  skip: "Lines to skip",
  delimiter: "Delimiter",
  encoding: "Encoding",
  format: "File format",
  sheet: "Sheet",
  trials: "Trials",
  weights: "Weights",
  cluster: "Cluster",
  strata: "Strata",
  subset: "Only rows where",
  event: "Event",
};
const OPTION = Object.keys(CONTROLS).join("|");
const REWORDINGS = [
  [/(Send it with `curl|In a URL, write|To have the other rows answered).*?\.( |$)/g, ""],
  [/, and send it with `curl.*/, "."],
  [/give "penalty": \{"ridge": "auto"\}/g, "choose a ridge penalty"],
  [/with "kind": "(\w+)"/g, "as the $1 kind"],
  [new RegExp(`\`(${OPTION})\``, "g"), (_, name) => `“${CONTROLS[name]}”`],
  [new RegExp(`\\b(${OPTION})=`, "g"), (_, name) => `“${CONTROLS[name]}”: `],
];

export const inPlainWords = (text) => REWORDINGS.reduce((done, [from, to]) => done.replace(from, to), text).trim();
