// Connects the parts of the page: a dataset leads to a model, and a model to its results.

import { Api } from "./api.js";
import { checksPanel } from "./checks.js";
import { coefficientsPanel } from "./coefficients.js";
import { curvePanel } from "./curve.js";
import { dataPanel } from "./data.js";
import { byId } from "./dom.js";
import { askForKey } from "./key.js";
import { modelPanel } from "./models.js";
import { riskPanel } from "./risk.js";
import { summaryPanel } from "./summary.js";
import { windowPanel } from "./window.js";

const api = new Api(askForKey);
const models = modelPanel(api, useModel);
const data = dataPanel(api, models.useDataset);
const risk = riskPanel(api, () => curve.followCase());
const curve = curvePanel(api, risk.typed);
const sliders = windowPanel(api, usePreview, models.show);
const results = [summaryPanel(api), risk, curve, sliders, coefficientsPanel(api), checksPanel(api)];

function useModel(model, inputs, request) {
  byId("results").hidden = !model;
  history.replaceState(null, "", model ? `#model=${model.id}` : location.pathname);
  for (const panel of results) panel.useModel(model, inputs, request);
}

function usePreview(bandwidth) {
  curve.usePreview(bandwidth);
  risk.usePreview(bandwidth);
}

function followLink() {
  const name = new URLSearchParams(location.hash.slice(1)).get("model");
  if (name) models.follow(name, data.open);
}

await data.start();
window.onhashchange = followLink;
followLink();
