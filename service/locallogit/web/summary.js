// Says which model the results are of, and what the fit warned about.

import { curlBox } from "./curl.js";
import { byId, fill, warningItems } from "./dom.js";
import * as format from "./format.js";
import { can } from "./variants.js";

export function summaryPanel(api) {
  const showCurl = curlBox(byId("summary-curl"), api, "the model");

  function useModel(model, inputs, request) {
    if (!model) return;
    const facts = [
      model.labels?.title && `${format.kind(model)} model`,
      `${model.parent_id ? "Recalibrated on" : "Fitted to"} ${format.counted(model.rows_used, "row")}`,
      model.subset && `Only rows where ${model.subset}`,
      can(model, "windows") && `Window: ${format.storedWindow(model)}`,
      model.weights && `Weighted by ${model.weights.column}`,
      model.penalty === "firth" && "Firth’s penalty",
      model.penalty?.ridge && `Ridge penalty ${model.penalty.ridge}`,
      model.id,
    ];
    fill(byId("summary-heading"), model.labels?.title ?? `${format.kind(model)} model`);
    fill(byId("summary-formula"), model.formula);
    fill(byId("summary-facts"), facts.filter(Boolean).join(" · "));
    fill(byId("summary-warnings"), warningItems(model.warnings));
    showCurl(request);
  }

  return { useModel };
}
