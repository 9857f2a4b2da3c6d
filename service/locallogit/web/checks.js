// Cross-validated scores, calibration, and whether a model with curves beats the global one.

import { Activity } from "./activity.js";
import { curlBox } from "./curl.js";
import { byId, element, fill, paragraph, scrolling, table, warningList } from "./dom.js";
import * as format from "./format.js";
import { clearPlot, plotRequest, showPlot } from "./plot.js";
import { asGlobal, can, isGlobalTwin } from "./variants.js";

const CALIBRATION_ALT = "Calibration: the observed share of events against the predicted probability";

export function checksPanel(api) {
  const activity = new Activity(byId("checks-activity"));
  const showCurl = curlBox(byId("checks-curl"), api, "the checks");
  const [scores, frame] = ["scores", "calibration-plot"].map(byId);
  let model = null;

  byId("check").onclick = () => {
    clear();
    activity.run(check);
  };

  /** Each result is shown as it arrives, and stays if a later one fails or is cancelled. */
  async function check(signal, stage) {
    const requests = [];
    function answered(request) {
      requests.push(request);
      showCurl(...requests);
    }

    const evaluating = { path: `/v1/models/${model.id}/evaluate`, body: {} };
    const evaluation = await api.job(evaluating, signal, stage("Cross-validating…"));
    const ranking = element("div", {}, describeScores(model, evaluation));
    fill(scores, ranking, describeCalibration(evaluation.calibration), warningList(evaluation.warnings));
    answered(evaluating);

    stage("Drawing the calibration…");
    const drawing = plotRequest(frame, model, "calibration");
    showPlot(frame, await api.blob(drawing, signal), CALIBRATION_ALT);
    answered(drawing);

    if (!can(model, "curves")) return;
    const baseline = await globalTwin(signal, stage("Fitting the global model…"));
    const comparing = { path: "/v1/comparisons", body: { model_ids: [baseline.id, model.id] } };
    const comparison = await api.job(comparing, signal, stage("Comparing with the global model…"));
    fill(ranking, describeComparison(model, comparison));
    const isNew = ({ detail }) => !evaluation.warnings.some((warning) => warning.detail === detail);
    scores.append(warningList(comparison.warnings.filter(isNew)));
    answered(comparing);
  }

  async function globalTwin(signal, onProgress) {
    const { items } = await api.json({ path: "/v1/models", query: { dataset_id: model.dataset_id } }, signal);
    return items.find((other) => isGlobalTwin(model, other)) ?? api.job(asGlobal(model), signal, onProgress);
  }

  function clear() {
    activity.stop();
    fill(scores);
    clearPlot(frame);
    showCurl();
  }

  function useModel(next) {
    model = next;
    byId("checks").hidden = !model?.dataset_id; // there are no rows to check it on
    clear();
  }

  return { useModel };
}

function scoreTable(models, { null_model, rows, folds }) {
  const row = ([name, { log_loss, brier, auc }]) => [
    name,
    format.fixed(log_loss, 4),
    format.fixed(brier, 4),
    format.fixed(auc, 3),
  ];
  const body = [...models, ["No predictors", null_model]].map(row);
  const basis = `${format.counted(rows, "row")} in ${folds} folds.`;
  return [
    scrolling("Scores", table("numbers", ["Model", "Log loss", "Brier", "AUC"], body)),
    paragraph("help", `${basis} Lower log loss and Brier score are better, and higher AUC.`),
  ];
}

function describeScores(model, evaluation) {
  const advice =
    !can(model, "curves") && paragraph("help", "Fit a local model to see whether a bending curve does better.");
  return [...scoreTable([[format.kind(model), evaluation]], evaluation), advice];
}

function describeComparison(model, comparison) {
  const [global, curved] = comparison.models;
  const { difference, conf_low, conf_high } = comparison.differences[0].log_loss;
  const [estimate, low, high] = [difference, conf_low, conf_high].map((value) => format.significant(value, 2));
  const evidence = `Log loss, ${model.kind} minus global: ${estimate} (${format.level(comparison.conf_level)} interval ${low} to ${high}).`;
  const caveat =
    "The window was set by hand. If you picked it by looking at these data, this flatters the local model.";
  const unscored = curved.rows_unscored - global.rows_unscored;
  return [
    paragraph("verdict", verdict(model, comparison.differences[0].log_loss)),
    paragraph("", evidence),
    unscored > 0 &&
      paragraph("note", `This leaves out ${format.counted(unscored, "row")} that only the global model could score.`),
    can(model, "windows") && !model.selection && model.smooth.length && paragraph("note", caveat),
    ...scoreTable(
      [
        [format.kind(model), curved],
        ["Global", global],
      ],
      comparison,
    ),
  ];
}

function verdict({ kind }, { conf_low, conf_high, p_value }) {
  // The service gives no p-value where the two differ only by rounding, or where there is no error to judge by.
  if (p_value !== null && conf_high < 0) return `The ${kind} model predicts better than the global model.`;
  if (p_value !== null && conf_low > 0) return `The global model predicts better than this ${kind} model.`;
  return "Neither model is clearly better. The global model is the simpler choice.";
}

function describeCalibration({ ici, slope, observed_to_expected }) {
  const gap =
    ici !== null &&
    `On average, a predicted risk is ${format.significant(100 * ici, 2)} percentage points from the observed rate.`;
  const figures =
    `Calibration slope ${format.fixed(slope, 2)} (1 is ideal; lower means that the risks are too extreme). ` +
    `Observed over expected events ${format.fixed(observed_to_expected, 2)} (1 is ideal).`;
  return [element("h3", {}, "Calibration"), gap && paragraph("", gap), paragraph("help", figures)];
}
