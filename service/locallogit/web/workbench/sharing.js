// Putting a model to use, and taking things away: risks for a file, the report and the model file.

import { typicalOf } from "../calculator/values.js";
import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { save } from "../shared/controls.js";
import { actions, box, button, card, help, paragraph } from "../shared/dom.js";
import { aliasCard } from "./aliases.js";
import { curlBox } from "./curl.js";
import { datasetPicker } from "./dataset-picker.js";
import { confirm } from "./dialog.js";
import { aliasesOf } from "./housekeeping.js";
import { fileName } from "./picture.js";
import { scoringCard } from "./scoring.js";
import { holdsRows } from "./variants.js";

export async function sharingTab(subject, leaving) {
  const { model } = subject;
  const [aliases, rows] = await Promise.all([
    api.all("/v1/aliases", {}, leaving),
    datasetPicker("Score", "The training rows, by cross-validation", subject, leaving),
  ]);
  return box(
    "columns",
    box("stack", scoringCard(subject, leaving), reportCard(model, rows, leaving), fileCard(model, leaving)),
    box("stack", aliasCard(model, aliases, leaving), programCard(subject, aliasesOf(model, aliases)[0] ?? model.id)),
  );
}

const download = (activity, request, name, label) =>
  void activity.run(async (signal) => save(await api.blob(request, signal), name), label, "Stopped.");

function reportCard(model, rows, leaving) {
  const activity = new Activity(leaving);
  const request = () => ({ path: api.modelPath(model.id, "/report"), query: { dataset_id: rows.id() } });
  const write = () => download(activity, request(), fileName(model, "-report.html"), "Writing the report…");
  const about = help(
    "One HTML file for a reviewer: the data, the model, its performance and every warning, but no rows.",
  );
  return card("Report", about, rows.node, actions(button("Download the report", write)), activity.node);
}

function fileCard(model, leaving) {
  const activity = new Activity(leaving);
  const request = { path: api.modelPath(model.id, "/export"), query: { include_rows: holdsRows(model) } };
  const write = () => download(activity, request, fileName(model, ".json"), "Writing the model file…");
  const warning = paragraph(
    "",
    "A local model predicts from its training rows, so its file holds them. Share it only as you would the data.",
  );
  const ask = () => confirm("The file will hold the training rows", warning, "Download with the rows", write);
  const about = help(
    `Another locallogit can import it. ${holdsRows(model) ? "It holds the training rows." : "It holds no training rows."}`,
  );
  return card(
    "Model file",
    about,
    actions(button("Download the model file", holdsRows(model) ? ask : write)),
    activity.node,
  );
}

function programCard({ schema }, name) {
  const row = Object.fromEntries(schema.columns.map((column) => [column.name, typicalOf(column)]));
  const curl = curlBox("a risk", { path: api.modelPath(name, "/predict"), body: { rows: [row] } });
  curl.node.querySelector("details").open = true;
  return card("From a program", help("This asks for the risk of a typical case."), curl.node);
}
