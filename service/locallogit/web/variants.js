// What a stored model can do, and requests for models that differ from it in one respect.

export const can = (model, capability) => Boolean(model?.capabilities.includes(capability));

/** Whether this is a local model that gives its additive model's estimates. */
export const additiveWon = (model) => model?.selection?.winner === "additive";

const pick = (model, names) => Object.fromEntries(names.map((name) => [name, model[name] ?? undefined]));

const SHARED = ["dataset_id", "formula", "event", "trials", "weights", "cluster", "strata", "subset"];
const LOCAL = ["kind", "penalty", "kernel", "degree", "match", "threshold", "labels"];

export const fitRequest = (body) => ({ path: "/v1/models", body });

export const withWindow = (model, window) => fitRequest({ ...pick(model, [...SHARED, ...LOCAL]), ...window });

export const asGlobal = (model) => fitRequest({ ...pick(model, [...SHARED, "penalty"]), kind: "global" });

/** Whether `other` is what `asGlobal(model)` would make. A global model reports the penalty that `auto` led to. */
export function isGlobalTwin(model, other) {
  const terms = (fit) => JSON.stringify([pick(fit, SHARED), (fit.penalty ?? "auto") === "auto" ? "none" : fit.penalty]);
  return other.kind === "global" && terms(other) === terms(model);
}
