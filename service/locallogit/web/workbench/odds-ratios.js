// A global model's odds ratios, as a table and a forest plot.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { box, card, element, fill, help, isolated, paragraph, strong, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { curlBox } from "./curl.js";
import { predicts } from "./naming.js";
import { notices } from "./notices.js";
import { picture } from "./picture.js";

const METHODS = { profile: "profile-likelihood", wald: "Wald" };
const MEASURES = {
  odds_ratio: {
    heading: "Odds ratio",
    about: "An odds ratio is for one more unit of a number, or for one level against another.",
  },
  ratio_of_odds_ratios: {
    title: "Interactions",
    heading: "Ratio of odds ratios",
    about:
      "These are not odds ratios. Each is the factor by which the odds ratio of its first part is multiplied by the rest: by one more unit of a number, or by one level against another.",
  },
  odds: { title: "Odds", heading: "Odds", about: "With no reference level, these are odds, where all numbers are 0." },
};

export function oddsRatioCard(model, leaving) {
  const activity = new Activity(leaving);
  const content = box("stack");
  const forest = picture(model, "coefficients", leaving);
  const curl = curlBox("the odds ratios");

  activity.run(async (signal) => {
    const request = { path: api.modelPath(model.id, "/coefficients") };
    const answer = await api.json(request, signal).catch((problem) => {
      if (problem.code !== "limit_exceeded") throw problem;
      return api.json(Object.assign(request, { query: { method: "wald" } }), signal); // too many to profile
    });
    fill(content, describe(answer));
    if (answer.coefficients.some(({ term }) => term !== "(Intercept)"))
      forest.draw({ method: answer.method }, "Forest plot of the odds ratios");
    curl.show(request);
  }, "Finding the intervals…");

  const subject = paragraph(
    "",
    "The odds of ",
    strong(isolated(predicts(model))),
    ". A ratio above 1 makes that more likely.",
  );
  return card("Odds ratios", subject, activity.node, content, forest.node, curl.node);
}

function describe({ coefficients, conf_level, method, warnings }) {
  const [intercept] = coefficients.filter(({ term }) => term === "(Intercept)");
  const byMeasure = Map.groupBy(
    coefficients.filter((one) => one !== intercept),
    ({ measure }) => measure,
  );
  const interval = `${format.level(conf_level)} interval`;
  const name = ({ label, where }) => [isolated(label), where && help(`where ${where}`)];

  function ratios([measure, { title, heading, about }]) {
    const row = (term) => [
      name(term),
      term.estimate === null ? "not estimable" : strong(format.ratio(term.odds_ratio)),
      format.between(term.odds_ratio_low, term.odds_ratio_high, format.ratio),
      format.pValue(term.p_value),
    ];
    const rows = byMeasure.get(measure)?.map(row);
    return (
      rows && [title && element("h3", {}, title), table(heading, ["Term", heading, interval, "p"], rows), help(about)]
    );
  }

  const piece = (term) => [
    name(term),
    format.significant(term.estimate),
    format.between(term.conf_low, term.conf_high, format.significant),
    format.pValue(term.p_value),
  ];
  const pieces = byMeasure.get("part_of_curve")?.map(piece);
  return [
    Object.entries(MEASURES).map(ratios),
    pieces && [
      element("h3", {}, "Pieces of a curve"),
      table("Pieces of a curve", ["Term", "Log-odds", interval, "p"], pieces),
      help("These have no odds ratio of their own. See the curve that they make under Curves."),
    ],
    help(
      `These are ${METHODS[method]} intervals.`,
      intercept && ` The intercept is ${format.significant(intercept.estimate)} in log-odds.`,
    ),
    notices(warnings),
  ];
}
