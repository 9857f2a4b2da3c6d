// The odds ratios of a global model.

import { Activity } from "./activity.js";
import { curlBox } from "./curl.js";
import { byId, fill, paragraph, scrolling, table, warningList } from "./dom.js";
import * as format from "./format.js";
import { can } from "./variants.js";

const METHODS = { profile: "profile-likelihood", wald: "Wald" };

export function coefficientsPanel(api) {
  const activity = new Activity(byId("coefficients-activity"));
  const showCurl = curlBox(byId("coefficients-curl"), api, "the coefficients");
  const content = byId("coefficients-table");

  function useModel(model) {
    activity.stop();
    fill(content);
    showCurl();
    byId("coefficients").hidden = !can(model, "coefficients");
    if (!can(model, "coefficients")) return;
    activity.run(async (signal, stage) => {
      stage("Finding the intervals…");
      const request = { path: `/v1/models/${model.id}/coefficients` };
      fill(content, describe(await api.json(request, signal)));
      showCurl(request);
    });
  }

  return { useModel };
}

function describe({ coefficients, conf_level, method, warnings }) {
  const headings = ["Term", "Odds ratio", `${format.level(conf_level)} interval`, "Log-odds", "Std. error", "p"];
  const row = (term) => [
    term.term,
    format.ratio(term.odds_ratio),
    `${format.ratio(term.odds_ratio_low)} to ${format.ratio(term.odds_ratio_high)}`,
    format.significant(term.estimate),
    format.significant(term.std_error),
    format.pValue(term.p_value),
  ];
  const note =
    "An odds ratio is for one more unit of a number, or for a level against the reference level. " +
    `These are ${METHODS[method]} intervals.`;
  return [
    scrolling("Odds ratios", table("numbers", headings, coefficients.map(row))),
    paragraph("help", note),
    warningList(warnings),
  ];
}
