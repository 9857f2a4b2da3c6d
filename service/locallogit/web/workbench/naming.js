// How datasets and models are told apart.

import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { can } from "./variants.js";

const FLAT = 20; // a window this many standard deviations wide smooths nothing

export const datasetName = (dataset) => dataset.name || `Dataset ${shortId(dataset)}`;

export const modelName = (model) => model.name || model.labels?.title || `${kind(model)} of ${model.outcome}`;

export const shortId = ({ id }) => `#${id.slice(-4)}`;

export const kind = (model) => `${format.capital(model.kind)} model`;

export const modelLink = ({ id }, view = "summary") => place.link({ model: id, view });

export const predicts = (model) =>
  model.labels?.event ? `${model.labels.event} (${words.event(model, "=")})` : words.event(model, "=");

export const isFlat = (model, term, width) => width > FLAT * model.smoothable?.[term];

export function widths(model, bandwidth) {
  const smoothed = Object.entries(bandwidth).filter(([term, width]) => !isFlat(model, term, width));
  const texts = smoothed.map(
    ([term, width]) => `${words.label(model, term)} ± ${format.cell(Number(width.toPrecision(3)))}`,
  );
  return format.listed(texts) || "no smoothing";
}

export function windowOf(model) {
  const { bandwidth, span, smooth, selection } = model;
  if (selection?.winner === "additive") return "none, as the additive model predicted best";
  if (bandwidth) return widths(model, bandwidth);
  if (span === null) return "none, as the global model predicted as well";
  const terms = format.listed(smooth.map((term) => words.label(model, term)));
  return span < 1 ? `the nearest ${format.level(span)} of rows by ${terms}` : `span ${span} over ${terms}`;
}

/** What sets it apart from another of the same formula, as pairs of a term and its value. */
export const particulars = (model) => [
  ["Only rows where", model.subset],
  ["Window", can(model, "windows") && windowOf(model)],
  ["Weights", model.weights && `${model.weights.column} (${model.weights.type})`],
  ["Cluster", model.cluster],
  ["Strata", model.strata],
  ["Trials", model.trials],
  [
    "Penalty",
    model.penalty === "firth" ? "Firth’s" : model.penalty?.ridge && `ridge, ${format.significant(model.penalty.ridge)}`,
  ],
];

export const describeModel = (model) =>
  [modelName(model), model.formula, format.moment(model.created_at), shortId(model)].join(" · ");

export const describeDataset = (dataset) =>
  [datasetName(dataset), format.counted(dataset.rows, "row"), format.moment(dataset.created_at)].join(" · ");
