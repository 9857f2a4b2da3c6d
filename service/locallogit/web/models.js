// Getting a model: by fitting what the form describes, or by opening one that is stored.

import { Activity } from "./activity.js";
import { byId, fill, offerStored, paragraph } from "./dom.js";
import { fitForm } from "./fit-form.js";
import * as format from "./format.js";
import { additiveWon, can, fitRequest } from "./variants.js";

/** `onModel(model, inputs, request)` is told of each model, and gets null while there is none. */
export function modelPanel(api, onModel) {
  const activity = new Activity(byId("fit-activity"));
  const form = fitForm(markIfOutdated);
  const stored = byId("stored-models");
  let choicesShown = null; // the form as it was for the model on screen

  stored.onchange = () => stored.value && open(stored.value);
  byId("fit-form").onsubmit = async (event) => {
    event.preventDefault();
    const problem = await activity.run(async (signal, stage) => {
      form.refuseIfIncomplete();
      const request = fitRequest(form.read());
      await show(await api.job(request, signal, stage("Fitting…")), request, signal, request.body);
      if (!document.activeElement.matches("body, #setup *")) return; // the user has moved on
      byId("summary-heading").focus({ preventScroll: true });
      byId("summary").scrollIntoView();
    });
    if (problem?.code === "ambiguous_event") form.askForEvent(problem.column);
  };

  function open(id) {
    return activity.run(async (signal) => {
      const request = { path: `/v1/models/${encodeURIComponent(id)}` };
      const model = await api.json(request, signal);
      if (model.dataset_id) form.useModel(model);
      await show(model, request, signal, model.dataset_id && form.read());
    });
  }

  async function show(model, request, signal, choices = choicesShown) {
    const [schema] = await Promise.all([
      api.json({ path: `/v1/models/${model.id}/schema` }, signal),
      model.dataset_id && listStored(model.dataset_id, signal),
    ]);
    signal.throwIfAborted();
    stored.value = model.id;
    choicesShown = choices;
    onModel(model, schema.columns, request);
    markIfOutdated();
  }

  async function listStored(dataset_id, signal) {
    const { items } = await api.json({ path: "/v1/models", query: { dataset_id } }, signal);
    const choice = (model) =>
      additiveWon(model) ? "additive model chosen" : can(model, "windows") && format.storedWindow(model);
    const label = (model) =>
      [model.name ?? model.labels?.title ?? model.kind, model.formula, choice(model)].filter(Boolean).join(" · ");
    offerStored(stored, items, label);
  }

  function markIfOutdated() {
    const notice = byId("summary-outdated");
    const isOutdated = choicesShown !== null && JSON.stringify(form.read()) !== JSON.stringify(choicesShown);
    if (isOutdated === notice.hasChildNodes()) return;
    const text = "The choices above have changed. The results below are still this model’s, until you fit again.";
    fill(notice, isOutdated && paragraph("note", text));
  }

  function useDataset(dataset, keepChoices) {
    activity.stop();
    choicesShown = null;
    byId("stored-models-field").hidden = true;
    form.useDataset(dataset, keepChoices);
    onModel(null);
    if (dataset) activity.run((signal) => listStored(dataset.id, signal));
  }

  /** Opens a model by its id or alias, after `openDataset` has opened its dataset. */
  function follow(name, openDataset) {
    stored.value = "";
    onModel(null); // if the link is broken, the model before must not pass for it
    return activity.run(async (signal) => {
      const model = await api.json({ path: `/v1/models/${encodeURIComponent(name)}` }, signal);
      if (await openDataset(model.dataset_id)) await open(model.id);
    });
  }

  return { useDataset, show, follow };
}
