// One model in the workbench: its heading, and a tab for each thing to do with it.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { anchor, banner, button, element, isolated, strong } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { contrastsTab } from "./contrasts.js";
import { curvesTab } from "./curves.js";
import { driftTab } from "./drift.js";
import { deleteModel, renameModel } from "./housekeeping.js";
import { datasetName, kind, modelName, predicts } from "./naming.js";
import { performanceTab } from "./performance.js";
import { recalibrationTab } from "./recalibration.js";
import { sharingTab } from "./sharing.js";
import { summaryTab } from "./summary.js";

// Each is a function of the subject, which is { model, schema, dataset }, and of the signal that aborts on leaving.
const TABS = new Map([
  ["summary", ["Summary", summaryTab]],
  ["curves", ["Curves", curvesTab]],
  ["contrasts", ["Contrasts", contrastsTab]],
  ["performance", ["Performance", performanceTab]],
  ["recalibrate", ["Recalibrate", recalibrationTab]],
  ["drift", ["Drift", driftTab]],
  ["use", ["Use and share", sharingTab]],
]);

export async function modelView(address, leaving) {
  const name = address.get("model");
  const model = await api.json({ path: api.modelPath(name) }, leaving);
  const [schema, dataset] = await Promise.all([
    api.json({ path: api.modelPath(model.id, "/schema") }, leaving),
    model.dataset_id && api.json({ path: api.datasetPath(model.dataset_id) }, leaving),
  ]);
  const current = TABS.has(address.get("view")) ? address.get("view") : "summary";
  const activity = new Activity(leaving);
  const tab = ([view, [label]]) =>
    element("a", { href: place.link({ model: name, view }), ariaCurrent: view === current ? "page" : null }, label);
  const source = dataset && [" / ", anchor(place.link({ dataset: dataset.id }), "", isolated(datasetName(dataset)))];
  return [
    banner({
      trail: [anchor("#", "", "Workbench"), source, ` / ${kind(model)}`],
      title: isolated(modelName(model)),
      about: ["Predicts ", strong(isolated(predicts(model)))],
      buttons: [
        button("Rename", () => renameModel(model)),
        button("Delete", () => activity.run((signal) => deleteModel(model, signal))),
        anchor(place.link({ model: name }), "button primary", "Calculator"),
      ],
    }),
    activity.node,
    element("nav", { className: "tabs", ariaLabel: "Model" }, [...TABS].map(tab)),
    await TABS.get(current)[1]({ model, schema, dataset }, leaving),
  ];
}
