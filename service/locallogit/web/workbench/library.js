// The workbench's first view: a place to drop a file, and all that the service holds.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { chooseFile } from "../shared/controls.js";
import { banner, box, button, element, fill, strong } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";
import { datasetList, modelList } from "./lists.js";
import { IF_STOPPED, readingOptions, uploader, withRemedy } from "./reading.js";

export async function holdings(signal) {
  const lists = ["datasets", "models", "aliases"].map(async (name) => [name, await api.all(`/v1/${name}`, {}, signal)]);
  return Object.fromEntries(await Promise.all(lists));
}

export async function libraryView(_, leaving) {
  const held = await holdings(leaving);
  const activity = new Activity(leaving, (remedy) => upload(last.file, withRemedy(last.options, remedy)));
  const reading = box("stack");
  let last = null;

  async function take(files) {
    fill(reading);
    if (files.length > 1)
      return activity.run(() => Promise.reject(new Problem({ detail: "Drop one file at a time." })));
    const start = await files[0]
      .slice(0, 200)
      .text()
      .catch(() => ""); // the upload reports a file that cannot be read
    if (start.includes('"locallogit-model"')) importModel(files[0]);
    else upload(files[0], {}); // one file's options would silently misread the next
  }

  async function upload(file, options) {
    last = { file, options };
    const send = uploader(file, options);
    const opened = async (signal) => place.go({ dataset: (await send(signal)).id });
    const problem = await activity.run(opened, `Reading ${file.name}…`, IF_STOPPED);
    if (problem?.status !== 422) return;
    fill(
      reading,
      readingOptions(options, (changed) => upload(file, changed)),
    ).firstChild.open = !problem.remedies.length;
  }

  function importModel(file) {
    const request = api.once({ path: "/v1/models/import", file });
    const opened = async (signal) => place.go({ model: (await api.json(request, signal)).id, view: "summary" });
    activity.run(opened, `Importing ${file.name}…`, IF_STOPPED);
  }

  return [
    banner({
      title: "Workbench",
      about: "Start with a table that has a row for each case, and a column that says whether the event happened.",
      buttons: [button("Import a model", async () => importModel(await chooseFile()))],
    }),
    box("stack", dropZone(take, leaving), activity.node, reading),
    box("columns wide-first", modelList(held.models, held, leaving), datasetList(held.datasets, held, leaving)),
  ];
}

/** A file may land anywhere: one that missed the zone would otherwise replace the page. */
function dropZone(onFiles, signal) {
  const input = element("input", { type: "file", className: "unseen" });
  const formats = element("span", { className: "help" }, "CSV or other delimited text, Excel (xlsx), JSON or Parquet");
  const zone = element("label", { className: "drop-zone" }, input, strong("Drop a file here, or choose one"), formats);
  input.onchange = () => {
    if (input.files.length) onFiles([...input.files]);
    input.value = ""; // so that choosing the same file again is a change
  };

  function dragged(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("hovered", event.type === "dragover");
    if (event.type === "drop") onFiles([...event.dataTransfer.files]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, dragged, { signal });
  return zone;
}
