// An evaluation's numbers, and its calibration, ROC and decision curves.

import { chart, line, percentAxis, whiskers } from "../shared/chart.js";
import { box, card, element, facts, help, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { saveButtons } from "./picture.js";

const THRESHOLD_ROWS = 8;

export function scores({
  auc,
  auc_low,
  auc_high,
  log_loss,
  brier,
  calibration,
  null_model,
  rows,
  rows_unscored,
  folds,
}) {
  const tile = (value, decimals, about) => [format.fixed(value, decimals), help(about)];
  const against = (value) => `Lower is better. With no predictors: ${format.fixed(value, 3)}`;
  const left = rows_unscored ? ` ${format.count(rows_unscored)} more could not be scored.` : "";
  return [
    facts("tiles", [
      ["AUC", tile(auc, 3, `95% interval ${format.between(auc_low, auc_high, (value) => format.fixed(value, 3))}`)],
      ["Log loss", tile(log_loss, 3, against(null_model.log_loss))],
      ["Brier score", tile(brier, 3, against(null_model.brier))],
      ["Calibration slope", tile(calibration.slope, 2, "1 is ideal. Below it, risks are too extreme")],
      ["Observed / expected", tile(calibration.observed_to_expected, 2, "1 is ideal. Above it, risks are too low")],
    ]),
    help(`${format.counted(rows, "row")}${folds ? ` in ${folds} folds` : ""}.${left}`),
  ];
}

/** `query` is what makes the service draw the same rows, for a picture to save. */
export function scoreCards(model, evaluation, query, leaving) {
  function drawn(name, aspect, content, ...after) {
    const drawing = chart(aspect);
    drawing.show(content);
    return [drawing.node, after, saveButtons(model, name, () => query, leaving)];
  }
  const { ici } = evaluation.calibration;
  const gap =
    ici === null
      ? ""
      : ` On average, a risk is ${format.significant(100 * ici, 2)} percentage points from the observed rate.`;
  const keys = element(
    "ul",
    { className: "legend" },
    [
      ["main", "This model"],
      ["second", "Treat everyone"],
      ["guide", "Treat no one"],
    ].map(([className, text]) => element("li", { className }, text)),
  );
  return [
    box(
      "columns",
      card(
        "Calibration",
        drawn(
          "calibration",
          0.7,
          calibrationChart(evaluation.calibration),
          help(`Groups of cases with their intervals, and a smooth curve. A good model lies along the diagonal.${gap}`),
        ),
      ),
      card(
        "Discrimination",
        drawn("roc", 0.7, rocChart(evaluation), help("The ROC curve. The diagonal is what chance would give.")),
      ),
    ),
    card(
      "Decision curve",
      help(
        "Treating those whose risk is above a threshold is worthwhile where this model’s net benefit is the highest of the three.",
      ),
      box("columns", box("stack", drawn("decision", 0.7, decisionChart(evaluation), keys)), thresholdTable(evaluation)),
    ),
  ];
}

const diagonal = (to) =>
  line("guide", [
    [0, 0],
    [to, to],
  ]);

function calibrationChart({ bins, curve }) {
  const reach = Math.min(1, 1.05 * Math.max(...bins.flatMap(({ predicted, conf_high }) => [predicted, conf_high])));
  const shown = curve.filter(({ predicted }) => predicted <= reach);
  return {
    alt: "Calibration: the observed share of events against the predicted risk",
    x: percentAxis("Predicted risk", 0, reach),
    y: percentAxis("Observed", 0, reach),
    layers: [
      diagonal(reach),
      line(
        "second",
        shown.map(({ predicted, observed }) => [predicted, observed <= reach ? observed : null]),
      ),
      whiskers(bins.map(({ predicted, observed, conf_low, conf_high }) => [predicted, observed, conf_low, conf_high])),
    ],
  };
}

const rocChart = ({ roc }) => ({
  alt: "The ROC curve: sensitivity against one minus specificity",
  x: percentAxis("1 − specificity", 0, 1),
  y: percentAxis("Sensitivity", 0, 1),
  layers: [
    diagonal(1),
    line(
      "main",
      roc.map(({ sensitivity, specificity }) => [1 - specificity, sensitivity]),
    ),
  ],
});

function decisionChart({ thresholds }) {
  const high = 1.1 * Math.max(1e-6, ...thresholds.flatMap((one) => [one.net_benefit, one.net_benefit_all]));
  const [low, last] = [Math.min(-0.2 * high, ...thresholds.map((one) => one.net_benefit)), thresholds.at(-1).threshold];
  const along = (name) => thresholds.map((one) => [one.threshold, one[name] >= low ? one[name] : null]);
  return {
    alt: "The decision curve: net benefit at each threshold",
    x: percentAxis("Threshold", 0, last),
    y: { label: "Net benefit", low, high, write: format.cell },
    layers: [
      line("guide", [
        [0, 0],
        [last, 0],
      ]),
      line("second", along("net_benefit_all")),
      line("main", along("net_benefit")),
    ],
  };
}

function thresholdTable({ thresholds }) {
  const every = [1, 2, 5, 10, 20].find((step) => thresholds.length / step <= THRESHOLD_ROWS + 2) ?? 25;
  const offset = thresholds[0].threshold === 0 ? 0 : 1;
  const row = (one) => [
    format.level(one.threshold),
    format.share(one.sensitivity),
    format.share(one.specificity),
    format.share(one.ppv),
    format.fixed(one.net_benefit, 3),
  ];
  const rows = thresholds.filter((_, index) => (index + offset) % every === 0).map(row);
  return table("Thresholds", ["Threshold", "Sensitivity", "Specificity", "PPV", "Net benefit"], rows);
}
