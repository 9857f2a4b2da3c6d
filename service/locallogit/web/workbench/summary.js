// What a model predicts, from what, and what the fit found.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { actions, anchor, box, card, code, facts, help, isolated, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { curlBox } from "./curl.js";
import { makeModel, resumeMaking } from "./making.js";
import { kind, modelLink, particulars, predicts } from "./naming.js";
import { notices } from "./notices.js";
import { oddsRatioCard } from "./odds-ratios.js";
import { picture } from "./picture.js";
import { asGlobal, can } from "./variants.js";

const SAID_BY_THE_WINDOW = ["global_model_chosen", "additive_model_chosen"];
const RIDGE = { label: "Fit again with a ridge penalty", options: { penalty: { ridge: "auto" } } };

export function summaryTab(subject, leaving) {
  const { model, schema } = subject;
  const findings = can(model, "coefficients")
    ? oddsRatioCard(model, leaving)
    : model.terms
      ? termsCard(model)
      : curveCard(subject, leaving);
  return box(
    "columns wide-last",
    aboutCard(model, leaving),
    (schema.columns.length > 0 || can(model, "coefficients")) && findings,
  );
}

function aboutCard(model, leaving) {
  const activity = new Activity(leaving);
  const isRefittable = model.dataset_id && !model.parent_id;
  const withRemedy = (warning) =>
    isRefittable && warning.detail.includes('"ridge"') ? { ...warning, remedies: [RIDGE] } : warning;
  const warnings = model.warnings.filter(({ code }) => !SAID_BY_THE_WINDOW.includes(code)).map(withRemedy);
  function refit(options) {
    const request = asGlobal(model);
    makeModel(activity, "Fitting with a ridge penalty", { ...request, body: { ...request.body, ...options } });
  }
  resumeMaking(activity);
  const dropped = model.rows_dropped ? `, and ${format.count(model.rows_dropped)} left out` : "";
  const line = model.recalibration;
  return card(
    "About this model",
    facts("facts", [
      ["Predicts", isolated(predicts(model))],
      ["Formula", code(model.formula)],
      ["Kind", kind(model) + (model.base_kind ? ` (${model.base_kind})` : "")],
      ["Rows", `${format.count(model.rows_used)} used${dropped}`],
      ["Event rate", model.event_rate !== null && format.share(model.event_rate)],
      ...particulars(model),
      [
        "New log-odds",
        line && [
          `${format.fixed(line.intercept, 2)} + ${format.fixed(line.slope, 2)} × those of `,
          anchor(modelLink({ id: model.parent_id }), "", "the earlier model"),
        ],
      ],
      [model.imported_from ? "Imported" : "Fitted", format.moment(model.created_at)],
      ["Id", code(model.id)],
    ]),
    notices(warnings, refit),
    activity.node,
    isRefittable &&
      actions(anchor(place.link({ dataset: model.dataset_id, from: model.id }), "button", "Change and fit again")),
    curlBox("the model", { path: api.modelPath(model.id) }).node,
  );
}

export const termName = (model, term) =>
  term
    .split(":")
    .map((name) => words.label(model, name))
    .join(" × ");

function termsCard(model) {
  const row = ({ term, importance, effective_df }) => [
    termName(model, term),
    format.fixed(importance, 2),
    format.fixed(effective_df, 1),
  ];
  return card(
    "What matters most",
    table("Terms", ["Term", "Importance", "Degrees of freedom"], model.terms.map(row), "numbers narrow"),
    help(
      "Importance is how much a term moves the log-odds from row to row, as a standard deviation. Its degrees of freedom are about 1 for a straight line, and 0 for no effect.",
    ),
    actions(anchor(modelLink(model, "curves"), "button", "See each curve")),
  );
}

function curveCard({ model, schema }, leaving) {
  const curve = picture(model, "effect", leaving);
  if (schema.columns.length) curve.draw({}, `${words.risk(model)} along its first predictor`);
  return card("Its curve", curve.node);
}
