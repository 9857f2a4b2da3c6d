// Choosing other rows for a model: a stored dataset that has its columns, or a new file.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { chooseFile, field, option, select } from "../shared/controls.js";
import { anchor, box, button, fill, message } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { describeDataset } from "./naming.js";
import { IF_STOPPED, readingOptions, uploader, withRemedy } from "./reading.js";

/** `own` is the label for the training rows, where they may be chosen. They have the empty value. */
export async function datasetPicker(label, own, { model, schema }, leaving) {
  const hasColumns = ({ columns }) =>
    schema.columns.every(({ name }) => columns.some((column) => column.name === name));
  const datasets = (await api.all("/v1/datasets", {}, leaving)).filter(
    (one) => one.id !== model.dataset_id && hasColumns(one),
  );
  const offered = (dataset) => option(dataset.id, describeDataset(dataset));
  const hasOwn = Boolean(own && model.dataset_id);
  const control = select(option("", hasOwn ? own : "Choose…"), datasets.map(offered));
  const activity = new Activity(leaving, (remedy) => add(last.file, withRemedy(last.options, remedy)));
  const remark = box("stack");
  let last = null;

  async function add(file, options) {
    last = { file, options };
    const send = uploader(file, options);
    fill(remark);
    async function read(signal) {
      const dataset = await send(signal);
      const copies =
        datasets.some(({ sha256 }) => sha256 === dataset.sha256) || dataset.sha256 === model.dataset_sha256;
      const doubt = copies
        ? "The service already held this file. "
        : dataset.warnings.length > 0 && "Reading it gave warnings. ";
      datasets.push(dataset);
      control.append(offered(dataset));
      control.value = dataset.id;
      control.dispatchEvent(new Event("input", { bubbles: true }));
      fill(
        remark,
        doubt && message("caution", doubt, anchor(place.link({ dataset: dataset.id }), "", "See the dataset")),
      );
    }
    const problem = await activity.run(read, `Reading ${file.name}…`, IF_STOPPED);
    const again = (changed) => add(file, changed);
    if (problem?.status === 422) fill(remark, readingOptions(options, again));
  }

  const adding = button("Add a file", async () => add(await chooseFile(), {}));
  const node = box("stack", box("picking", field(label, control), adding), activity.node, remark);
  return { node, control, hasRows: () => hasOwn || control.value !== "", id: () => control.value || undefined };
}
