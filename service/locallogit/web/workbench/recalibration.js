// Adjusting a model's risks to a new population.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { field, form, option, select, textInput } from "../shared/controls.js";
import { actions, button, card, help } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";
import { datasetPicker } from "./dataset-picker.js";
import { LONGEST_NAME } from "./housekeeping.js";
import { makeModel, resumeMaking } from "./making.js";
import { modelName } from "./naming.js";

export async function recalibrationTab(subject, leaving) {
  const { model } = subject;
  const activity = new Activity(leaving);
  const rows = await datasetPicker("New cases", null, subject, leaving);
  const method = select(option("intercept", "The level of risk"), option("slope", "The level and the spread"));
  const name = textInput({ value: `${modelName(model).slice(0, 150)}, recalibrated`, maxLength: LONGEST_NAME });

  function recalibrate() {
    if (!rows.hasRows())
      return activity.run(() =>
        Promise.reject(new Problem({ detail: "Choose the new cases, or add a file of them." })),
      );
    const body = { dataset_id: rows.id(), method: method.value, name: name.value.trim() || undefined };
    makeModel(activity, `Recalibrating ${modelName(model)}`, { path: api.modelPath(model.id, "/recalibrate"), body });
  }

  place.remember(`recalibration ${model.id}`, { rows: rows.control, method, name });
  resumeMaking(activity);
  const node = card(
    "Recalibrate for a new population",
    help(
      "Where the event is more or less common than in the training rows, a model can rank cases well and still give the wrong risks. Given new cases with their outcomes, this stores a new model with its risks adjusted, and leaves this one as it is.",
    ),
    form(
      recalibrate,
      rows.node,
      field(
        "Adjust",
        method,
        "The level is the intercept. The spread is the slope, which needs more events to estimate.",
      ),
      field("Name", name),
      actions(button("Recalibrate", null, "primary")),
    ),
    activity.node,
  );
  node.classList.add("slim");
  return node;
}
