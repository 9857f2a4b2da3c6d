// One dataset: its columns, how it was read, a form to fit it, and its models.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { chooseFile } from "../shared/controls.js";
import {
  actions,
  anchor,
  banner,
  box,
  button,
  card,
  help,
  isolated,
  message,
  paragraph,
  table,
} from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { curlBox } from "./curl.js";
import { draftKey, fitCard } from "./fit-form.js";
import { deleteDataset, renameDataset, uses } from "./housekeeping.js";
import * as jobs from "./jobs.js";
import { holdings } from "./library.js";
import { modelList } from "./lists.js";
import { datasetName, describeDataset, shortId } from "./naming.js";
import { notices } from "./notices.js";
import { IF_STOPPED, fileOf, optionsOf, readingOptions, uploader, withRemedy } from "./reading.js";

const LEVELS_SHOWN = 6;

export async function datasetView(address, leaving) {
  const path = api.datasetPath(address.get("dataset"));
  const [dataset, held] = await Promise.all([api.json({ path }, leaving), holdings(leaving)]);
  const models = held.models.filter((model) => uses(model, dataset));
  const applyRemedy = (remedy) => readAgain(withRemedy(optionsOf(dataset) ?? {}, remedy));
  const activity = new Activity(leaving, applyRemedy);
  const remove = (one) => activity.run((signal) => deleteDataset(one, signal));

  /** The earlier reading goes only if nothing is lost with it: no model, no job, and no options that are unknown here. */
  async function readAgain(options) {
    const file = fileOf(dataset) ?? (await chooseFile());
    const isBusy = jobs.all().some((job) => !jobs.hasEnded(job) && job.asked?.includes(dataset.id));
    const replaces = !models.length && !isBusy && optionsOf(dataset) !== null;
    const send = uploader(file, options, dataset.name ?? file.name, replaces ? dataset : null);
    async function read(signal) {
      const next = await send(signal);
      place.keep(draftKey(next), place.kept(draftKey(dataset)));
      if (replaces && next.sha256 === dataset.sha256) await api.remove(path).catch(() => {}); // if it stays, the next view says so
      place.replace({ dataset: next.id });
    }
    activity.run(read, `Reading ${file.name}…`, IF_STOPPED);
  }

  const copies = held.datasets.filter(({ id, sha256 }) => sha256 === dataset.sha256 && id !== dataset.id);
  const asksForFile = !fileOf(dataset) && dataset.warnings.some(({ remedies }) => remedies);
  const columns = card(
    "Columns",
    notices(dataset.warnings, applyRemedy),
    asksForFile && help("The service keeps the table and not the file, so these buttons ask for the file again."),
    activity.node,
    columnTable(dataset),
    readingOptions(optionsOf(dataset) ?? {}, readAgain),
    curlBox(
      "the data",
      fileOf(dataset)
        ? { path: "/v1/datasets", query: { ...optionsOf(dataset), name: dataset.name }, file: fileOf(dataset) }
        : { path },
    ).node,
  );
  const size = `${format.counted(dataset.rows, "row")}, ${format.counted(dataset.columns.length, "column")}`;
  const source = models.find(({ id }) => id === address.get("from"));
  return [
    banner({
      trail: [anchor("#", "", "Workbench"), " / Dataset"],
      title: isolated(datasetName(dataset)),
      about: [size, format.moment(dataset.created_at), shortId(dataset)].join(" · "),
      buttons: [button("Rename", () => renameDataset(dataset)), button("Delete", () => remove(dataset))],
    }),
    copies.length > 0 && copyNotice(copies, held.models, remove),
    box("columns", columns, fitCard(dataset, source, applyRemedy, leaving)),
    models.length > 0 && modelList(models, held, leaving),
  ];
}

function copyNotice(copies, models, remove) {
  function copy(other) {
    const used = format.counted(models.filter((model) => uses(model, other)).length, "model");
    const link = anchor(place.link({ dataset: other.id }), "", describeDataset(other));
    return actions(
      paragraph("", link, ` · ${used}`),
      button("Delete that copy", () => remove(other), "small"),
    );
  }
  const more = copies.length > 3 && paragraph("", `And ${copies.length - 3} more.`);
  return message(
    "caution",
    paragraph("detail", "This file has been stored more than once. Also read from it:"),
    copies.slice(0, 3).map(copy),
    more,
  );
}

function columnTable({ columns }) {
  const row = (column) => [column.name, column.type, format.count(column.missing), values(column)];
  const node = table("Columns", ["Column", "Type", "Missing", "Values"], columns.map(row), "words");
  return Object.assign(node, {
    className: "table scrolls",
    tabIndex: 0,
    role: "region",
    ariaLabel: "Table of columns",
  });
}

function values(column) {
  if (!column.levels) return format.range(column);
  const unseen = column.level_count - LEVELS_SHOWN;
  return column.levels.slice(0, LEVELS_SHOWN).join(", ") + (unseen > 0 ? ` and ${format.count(unseen)} more` : "");
}
