// One case's risk in plain words, with the reasons to doubt it.

import { box, element, help, isolated, message, paragraph, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as words from "../shared/words.js";

const NO_ANSWER = {
  missing_input: "A value that the model needs is missing.",
  insufficient_data: "The data hold too few cases like this one.",
  invalid_value: "The model cannot use this value.",
  unknown_level: "The data hold no case of this category.",
};
const FLAGS = {
  extrapolated: "A value lies outside the range of the data, so this may be far off.",
  unusual: "The data hold almost no case with values like these together, so this may be far off.",
  few_events: "Among similar cases, very few had one of the two outcomes, so this rests on little evidence.",
  penalized: "The data are thin or one-sided here, so the estimate was kept away from the extremes.",
  reduced: "Similar cases vary too little to fit the usual curve, so a simpler one was used here.",
  missing_value: "A value is not known, so this rests on the cases in the data that also lacked it.",
  unseen_level: "The data hold no case of this category, so it is taken to be an average one.",
};

export const isDoubtful = ({ flags }) => flags.includes("extrapolated") || flags.includes("unusual");

export const reasons = ({ status, flags }) =>
  status === "ok" ? flags.map((flag) => FLAGS[flag] ?? flag) : [NO_ANSWER[status]];

/** What to say under the fields that the prediction names as its causes, if they are at fault. */
export function fieldFault(prediction) {
  if (prediction.status !== "ok") return NO_ANSWER[prediction.status];
  if (!isDoubtful(prediction)) return null;
  return prediction.flags.includes("extrapolated") ? "Outside the data. Check this value." : "Unusual for such a case.";
}

export const waiting = (text) => [paragraph("number blank", "–"), help(text)];

export function describe(schema, conf_level, prediction) {
  const { status, probability, conf_low, conf_high, causes } = prediction;
  const behind = causes.length > 0 && isolated(format.listed(causes.map((name) => words.label(schema, name))));
  const doubts = reasons(prediction);
  const caution = doubts.length > 0 && message("caution", doubts.join(" "), behind && [" This concerns ", behind, "."]);
  if (status !== "ok") return [paragraph("refused", "No risk can be given"), caution];
  const limits = strong(format.between(conf_low, conf_high, format.percent));
  const interval = paragraph("interval", `${format.level(conf_level)} confidence interval: `, limits);
  const number = paragraph("number probability", format.percent(probability));
  if (isDoubtful(prediction))
    return [paragraph("refused", "Do not rely on this number"), box("muted", number, interval), caution];
  return [box("beside", box("", number, interval, help(frequency(probability))), people(probability)), caution];
}

function frequency(probability) {
  if (probability < 0.0005) return "Fewer than 1 in 1,000 such cases.";
  if (probability > 0.9995) return "More than 999 in 1,000 such cases.";
  const among = probability < 0.01 || probability > 0.99 ? 1000 : 100;
  return `About ${Math.round(among * probability)} in ${format.count(among)} such cases.`;
}

function people(probability) {
  const person = (_, index) => element("i", { className: index < Math.round(100 * probability) ? "with" : "" });
  return element("div", { className: "people", ariaHidden: "true" }, Array.from({ length: 100 }, person));
}
