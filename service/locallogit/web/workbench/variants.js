// What a stored model can do, and requests for models that differ from it in one respect.

export const can = (model, capability) => model.capabilities.includes(capability);

/** Whether it predicts from stored rows, and so cannot outlive them or travel without them. */
export const holdsRows = (model) => can(model, "windows") || Boolean(model.rows_dataset_id);

export const pick = (model, names) => Object.fromEntries(names.map((name) => [name, model[name] ?? undefined]));

const SAMPLE = ["dataset_id", "formula", "event", "trials", "weights", "cluster", "strata", "subset"];
const FOR_PEOPLE = ["threshold", "labels"];
const LOCAL = ["kind", "penalty", "kernel", "degree", "match"];

export const fitRequest = (body) => ({ path: "/v1/models", body });

export const withWindow = (model, window) =>
  fitRequest({ ...pick(model, [...SAMPLE, ...FOR_PEOPLE, ...LOCAL]), ...window });

export const asGlobal = (model) =>
  fitRequest({ ...pick(model, [...SAMPLE, ...FOR_PEOPLE, "penalty"]), kind: "global" });

export const asAdditive = (model) => fitRequest({ ...pick(model, [...SAMPLE, ...FOR_PEOPLE]), kind: "additive" });

/** Whether `other` is what `asGlobal(model)` would make. A global model reports the penalty that `auto` led to. */
export function isGlobalTwin(model, other) {
  const terms = (fit) => JSON.stringify([pick(fit, SAMPLE), (fit.penalty ?? "auto") === "auto" ? "none" : fit.penalty]);
  return other.kind === "global" && terms(other) === terms(model);
}

/** The options that it takes to fit it again, and that the form has no control for. */
export function finerOptions(model) {
  const setWindow = model.selection
    ? []
    : model.bandwidth
      ? ["bandwidth"]
      : model.span
        ? ["span", "scale", "smooth"]
        : [];
  return pick(model, [
    "threshold",
    "interactions",
    "tolerance",
    ...(can(model, "windows") ? [...LOCAL, ...setWindow] : []),
  ]);
}
