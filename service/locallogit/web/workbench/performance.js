// How well a model predicts rows that it has not seen, alone and against another.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { field, option, select } from "../shared/controls.js";
import { actions, box, button, card, fill, help, message, paragraph, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { curlBox } from "./curl.js";
import { datasetPicker } from "./dataset-picker.js";
import * as jobs from "./jobs.js";
import { describeModel, modelName } from "./naming.js";
import { notices } from "./notices.js";
import { scoreCards, scores } from "./scores.js";
import { asGlobal, can, isGlobalTwin } from "./variants.js";

const NEW_TWIN = "global";

export async function performanceTab(subject, leaving) {
  const { model } = subject;
  const [rows, models] = await Promise.all([
    datasetPicker("Score", "The training rows, by cross-validation", subject, leaving),
    model.dataset_id ? api.all("/v1/models", { dataset_id: model.dataset_id }, leaving) : [],
  ]);
  const activity = new Activity(leaving);
  const [summary, charts] = [box("stack"), box("stack")];
  const curl = curlBox("the scores");
  const check = button("Check how well it predicts", evaluate, "primary");
  const comparison = comparisonCard(model, models, rows, leaving);
  const request = () => ({ path: api.modelPath(model.id, "/evaluate"), body: { dataset_id: rows.id() } });

  function evaluate() {
    activity.run(async (signal) => {
      const evaluation = await jobs.run(`Scoring ${modelName(model)}`, request(), signal);
      fill(summary, scores(evaluation), notices(evaluation.warnings));
      fill(charts, scoreCards(model, evaluation, request().body, leaving));
      curl.show(request());
      check.hidden = true;
    }, "Scoring…");
  }

  /** What this tab has already asked for is shown without asking. */
  function follow() {
    activity.stop();
    [summary, charts].forEach((part) => fill(part));
    curl.show();
    Object.assign(check, { hidden: false, disabled: !rows.hasRows() });
    if (jobs.find(request())) evaluate();
    comparison?.follow();
  }

  place.remember(`performance ${model.id}`, { rows: rows.control });
  rows.control.oninput = follow;
  follow();
  const about = help(
    "Cross-validation scores each row by a model that was fitted without it. Another dataset tests the model on new cases.",
  );
  return [
    card("How well it predicts", about, rows.node, actions(check), activity.node, summary, curl.node),
    charts,
    comparison?.node,
  ];
}

function comparisonCard(model, models, rows, leaving) {
  const others = models.filter(
    ({ id, outcome, event }) => id !== model.id && outcome === model.outcome && event === model.event,
  );
  const twin = others.find((other) => isGlobalTwin(model, other));
  const lacksTwin = can(model, "curves") && model.dataset_id && !model.parent_id && !twin;
  if (!others.length && !lacksTwin) return null;
  const activity = new Activity(leaving);
  const rival = select(
    lacksTwin && option(NEW_TWIN, "A global model of the same formula, to be fitted and stored"),
    others.map((other) => option(other.id, describeModel(other))),
  );
  const content = box("stack");
  const curl = curlBox("the comparison");
  const request = () => ({
    path: "/v1/comparisons",
    body: { model_ids: [rival.value, model.id], dataset_id: rows.id() },
  });

  function compare() {
    activity.run(async (signal) => {
      if (rival.value === NEW_TWIN) {
        others.push(await jobs.run("Fitting the global model", asGlobal(model), signal, { makesModel: true }));
        rival.options[0].replaceWith(option(others.at(-1).id, describeModel(others.at(-1))));
        rival.selectedIndex = 0;
      }
      const comparison = await jobs.run(`Comparing ${modelName(model)}`, request(), signal);
      fill(
        content,
        describe(
          model,
          others.find(({ id }) => id === rival.value),
          comparison,
        ),
      );
      curl.show(request());
    }, "Comparing…");
  }

  function follow() {
    activity.stop();
    fill(content);
    curl.show();
    if (jobs.find(request())) compare();
  }

  if (twin) rival.value = twin.id;
  place.remember(`comparison ${model.id}`, { rival });
  rival.onchange = follow;
  const choosing = box("picking", field("Against", rival), button("Compare", compare));
  return { node: card("Against another model", choosing, activity.node, content, curl.node), follow };
}

function describe(model, rival, comparison) {
  const [theirs, ours] = comparison.models;
  const { difference, conf_low, conf_high, p_value } = comparison.differences[0].log_loss;
  const write = (value) => format.significant(value, 2);
  const row = ([name, { log_loss, brier, auc }]) => [
    name,
    format.fixed(log_loss, 3),
    format.fixed(brier, 3),
    format.fixed(auc, 3),
  ];
  const unscored = ours.rows_unscored - theirs.rows_unscored;
  // The service gives no p-value where the two differ only by rounding, or where there is no error to judge by.
  const isClear = p_value !== null && (conf_high < 0 || conf_low > 0);
  const isByHand =
    can(model, "windows") && !model.selection && model.smooth.length > 0 && comparison.basis !== "held_out";
  return [
    paragraph(
      "verdict",
      isClear ? `${difference < 0 ? "This" : "The other"} model predicts better.` : "Neither model is clearly better.",
    ),
    paragraph(
      "",
      `Log loss, this model minus the other: ${write(difference)} (${format.level(comparison.conf_level)} interval ${format.between(conf_low, conf_high, write)}).`,
    ),
    table(
      "Scores",
      ["Model", "Log loss", "Brier", "AUC"],
      [
        ["This model", ours],
        [modelName(rival), theirs],
        ["No predictors", comparison.null_model],
      ].map(row),
      "numbers narrow",
    ),
    unscored !== 0 &&
      message(
        "note",
        `This leaves out at least ${format.counted(Math.abs(unscored), "row")} that only ${unscored < 0 ? "this" : "the other"} model could score.`,
      ),
    isByHand &&
      message("note", "The window was set by hand. If you picked it by looking at these data, this flatters it."),
    notices(comparison.warnings),
  ];
}
