// Renaming and deleting. Before a delete, the service is asked afresh what would go with it.

import * as api from "../shared/api.js";
import { choice, field, textInput } from "../shared/controls.js";
import { element, fill, help, message, paragraph, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { ask, confirm } from "./dialog.js";
import { datasetName, describeDataset, describeModel, modelName } from "./naming.js";
import { holdsRows } from "./variants.js";

export const LONGEST_NAME = 200;
const MOST_LISTED = 8;

export const aliasesOf = (model, aliases) =>
  aliases.filter(({ model_id }) => model_id === model.id).map(({ name }) => name);

export const uses = (model, dataset) => [model.dataset_id, model.rows_dataset_id].includes(dataset.id);

function rename(noun, path, name) {
  const input = textInput({ value: name ?? "", maxLength: LONGEST_NAME });
  ask(`Rename the ${noun}`, field("Name", input), "Rename", async () => {
    await api.json({ path, method: "PATCH", body: { name: input.value.trim() || null } });
    place.refresh();
  });
  input.select();
}

export const renameDataset = ({ id, name }) => rename("dataset", api.datasetPath(id), name);

export const renameModel = ({ id, name }) => rename("model", api.modelPath(id), name);

/** Stays here, unless this is the place of what has gone. */
function afterDeleting(isHere, otherwise) {
  if (isHere) place.replace(otherwise);
  else place.refresh();
}

const aliasWarning = (names) =>
  names.length > 0 &&
  message(
    "caution",
    `Links and programs that use ${format.listed(names.map((name) => `“${name}”`))} will stop working.`,
  );

export async function deleteModel(model, signal) {
  const aliases = aliasesOf(model, await api.all("/v1/aliases", {}, signal));
  const stays = model.dataset_id ? " Its dataset stays." : "";
  const content = [
    paragraph("", describeModel(model)),
    paragraph(
      "",
      `Its calculator and its drift counts go with it${aliases.length ? ", and so do its aliases" : ""}.${stays} This cannot be undone.`,
    ),
    aliasWarning(aliases),
  ];
  confirm(`Delete “${modelName(model)}”?`, content, "Delete the model", async () => {
    await api.remove(api.modelPath(model.id), { force: aliases.length > 0 });
    afterDeleting(place.address().has("model"), model.dataset_id ? { dataset: model.dataset_id } : {});
  });
}

export async function deleteDataset(dataset, signal) {
  const [everyModel, aliases] = await Promise.all(
    ["/v1/models", "/v1/aliases"].map((path) => api.all(path, {}, signal)),
  );
  const models = everyModel.filter((model) => uses(model, dataset));
  const needsRows = (model) => holdsRows(model) && (model.rows_dataset_id ?? dataset.id) === dataset.id;
  const spared = models.filter((model) => !needsRows(model));
  const keeps = element("input", { type: "checkbox", checked: true, onchange: describe });
  const losses = element("div", { className: "stack" });
  const doomed = () => (keeps.checked ? models.filter(needsRows) : models);
  const lostAliases = () => doomed().flatMap((model) => aliasesOf(model, aliases));

  function describe() {
    const lost = doomed();
    const items = lost.slice(0, MOST_LISTED).map((model) => element("li", {}, describeModel(model)));
    const rest = lost.length > MOST_LISTED && element("li", {}, `and ${format.count(lost.length - MOST_LISTED)} more`);
    const count = strong(
      lost.length ? `${format.counted(lost.length, "model")} will go with it:` : "No model will go with it.",
    );
    fill(losses, count, lost.length > 0 && element("ul", {}, items, rest), aliasWarning(lostAliases()));
  }

  describe();
  const content = [
    paragraph("", describeDataset(dataset)),
    paragraph("", "Its rows are erased, with any jobs that read them. This cannot be undone."),
    spared.length > 0 &&
      choice(
        keeps,
        `Keep the ${format.counted(spared.length, "model")} that can predict without the rows`,
        help("They can no longer be cross-validated."),
      ),
    losses,
  ];
  confirm(`Delete “${datasetName(dataset)}”?`, content, "Delete the dataset", async () => {
    const query = {
      keep_models: keeps.checked && spared.length > 0,
      cascade: doomed().length > 0,
      force: lostAliases().length > 0,
    };
    await api.remove(api.datasetPath(dataset.id), query);
    afterDeleting(place.address().get("dataset") === dataset.id, {});
  });
}
