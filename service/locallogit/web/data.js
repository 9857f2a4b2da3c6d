// Choosing the data: a dropped file and how to read it, or a dataset that is already stored.

import { Activity } from "./activity.js";
import { Problem } from "./api.js";
import { curlBox } from "./curl.js";
import { byId, fill, isolated, offerStored, table, warningItems } from "./dom.js";
import * as format from "./format.js";

const LONGEST_NAME = 200;
const LEVELS_SHOWN = 6;
const LIST_OPTIONS = ["missing", "missing_in", "not_missing", "types"];
const SETTLED_BY_OPTIONS = ["mixed_column", "ambiguous_levels", "ambiguous_type", "suspect_code"];

/** `onDataset(dataset, isSameFile)` is told of each dataset, and gets null while there is none. */
export function dataPanel(api, onDataset) {
  const activity = new Activity(byId("data-activity"));
  const showCurl = curlBox(byId("data-curl"), api, "the data");
  const [input, stored, reading, form] = ["file", "stored-datasets", "reading", "reading-form"].map(byId);
  let file = null;
  let lastReading = null; // the id of the dataset that this file gave

  input.onchange = () => {
    if (input.files.length) choose([...input.files]);
    input.value = ""; // so that choosing the same file again is a change
  };
  acceptDrops(byId("drop-zone"), choose);
  stored.onchange = () => stored.value && open(stored.value);
  form.onsubmit = (event) => {
    event.preventDefault();
    upload(true);
  };

  function useFile(chosen) {
    [file, lastReading] = [chosen, null];
    form.reset(); // one file's options would silently misread the next
    reading.hidden = !file;
    reading.open = false;
  }

  function choose(files) {
    if (files.length > 1) {
      return activity.run(() => Promise.reject(new Problem({ detail: "Drop one file at a time." })));
    }
    useFile(files[0]);
    upload(false);
  }

  async function upload(isSameFile) {
    const name = [...file.name].slice(0, LONGEST_NAME).join("");
    const request = { path: "/v1/datasets", query: { name, ...readOptions(form) }, file };
    show(null, null, isSameFile);
    stored.value = "";
    const problem = await activity.run(async (signal, stage) => {
      stage(`Reading ${file.name}…`);
      const dataset = await api.json(request, signal);
      const superseded = lastReading;
      lastReading = dataset.id;
      show(dataset, request, isSameFile);
      if (dataset.warnings.some(({ code }) => SETTLED_BY_OPTIONS.includes(code))) reading.open = true;
      if (superseded) await api.discard(`/v1/datasets/${superseded}`); // refused if a model uses it
      await listStored(signal, dataset.id);
    });
    if (problem?.code === "unreadable_file") reading.open = true;
  }

  /** Resolves to whether the dataset is now the one on screen. Null, as an imported model has, shows none. */
  async function open(id) {
    let isOpen = false;
    await activity.run(async (signal) => {
      const request = { path: `/v1/datasets/${id}` };
      useFile(null);
      show(null);
      if (id) show(await api.json(request, signal), request);
      stored.value = id ?? "";
      isOpen = true;
    });
    return isOpen;
  }

  async function listStored(signal, selected = "") {
    const { items } = await api.json({ path: "/v1/datasets" }, signal);
    const label = ({ id, name, rows, created_at }) =>
      `${name ?? id} · ${format.counted(rows, "row")} · ${format.moment(created_at)}`;
    offerStored(stored, items, label);
    stored.value = selected;
  }

  function show(dataset, request, isSameFile = false) {
    byId("dataset").hidden = !dataset;
    if (dataset) describe(dataset);
    showCurl(...(request ? [request] : []));
    onDataset(dataset, isSameFile);
  }

  return { open, start: () => activity.run((signal) => listStored(signal)) };
}

/** A file may land anywhere: one that missed the zone would otherwise replace the page. */
function acceptDrops(zone, onFiles) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    zone.classList.add("hovered");
  };
  document.ondragleave = () => zone.classList.remove("hovered");
  document.ondrop = (event) => {
    zone.classList.remove("hovered");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    onFiles([...event.dataTransfer.files]);
  };
}

function readOptions(form) {
  const lines = (text) => text.split("\n").map((line) => line.trim());
  const fields = [...new FormData(form)];
  return Object.fromEntries(fields.map(([name, value]) => [name, LIST_OPTIONS.includes(name) ? lines(value) : value]));
}

function describe({ id, name, rows, columns, warnings }) {
  const size = `${format.counted(rows, "row")}, ${format.counted(columns.length, "column")}`;
  fill(byId("dataset-title"), isolated(name ?? id), `: ${size}`);
  fill(byId("dataset-warnings"), warningItems(warnings));
  const row = (column) => [column.name, column.type, format.count(column.missing), values(column)];
  fill(byId("columns"), table("columns", ["Column", "Type", "Missing", "Values"], columns.map(row)));
}

function values(column) {
  if (!column.levels) return format.range(column);
  const unseen = column.level_count - LEVELS_SHOWN;
  return column.levels.slice(0, LEVELS_SHOWN).join(", ") + (unseen > 0 ? ` and ${format.count(unseen)} more` : "");
}
