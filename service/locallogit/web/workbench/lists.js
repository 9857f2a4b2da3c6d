// Lists of datasets and models, which can be searched and grow a page at a time.

import { Activity } from "../shared/activity.js";
import {
  anchor,
  badge,
  box,
  button,
  card,
  code,
  element,
  fill,
  help,
  isolated,
  paragraph,
  strong,
} from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { aliasesOf, deleteDataset, deleteModel, renameDataset, renameModel, uses } from "./housekeeping.js";
import { datasetName, modelLink, modelName, particulars, predicts, shortId } from "./naming.js";

const FIRST_PAGE = 10;
const PAGE = 50;

/** `rows` are { node, id }. The search and the length are kept, so that Back returns to them. */
function listCard(heading, rows, ifEmpty, activity) {
  const state = { wanted: "", length: FIRST_PAGE, ...history.state?.[heading] };
  const noun = heading.toLowerCase();
  const search = element("input", {
    type: "search",
    value: state.wanted,
    placeholder: "Search",
    ariaLabel: `Search ${noun}`,
    hidden: rows.length <= FIRST_PAGE,
  });
  const list = element("ul", { className: "rows" });
  const more = button("", () => change({ length: state.length + PAGE }), "quiet");
  const remark = help();

  function change(changes) {
    place.note({ [heading]: Object.assign(state, changes) });
    show();
  }

  function show() {
    const terms = search.hidden ? [] : state.wanted.toLowerCase().split(/\s+/);
    const found = rows.filter(({ node, id }) =>
      terms.every((term) => `${node.textContent} ${id}`.toLowerCase().includes(term)),
    );
    fill(
      list,
      found.slice(0, state.length).map(({ node }) => node),
    );
    fill(more, `Show more (${format.count(found.length - state.length)} left)`).hidden = found.length <= state.length;
    fill(remark, !found.length && (rows.length ? "Nothing matches." : ifEmpty));
  }

  search.oninput = () => change({ wanted: search.value });
  show();
  const node = card(heading, search, activity.node, list, remark, more);
  node.classList.add("list");
  node.firstChild.append(" ", badge(format.count(rows.length)));
  return node;
}

const dotted = (...parts) =>
  paragraph(
    "help dotted",
    parts.filter(Boolean).map((part) => [isolated(part), " "]),
  );

function row({ id }, link, name, badges, about, buttons) {
  for (const one of buttons) one.ariaLabel = `${one.textContent}: ${name}`;
  const title = box("title", anchor(link, "", strong(isolated(name))), badges);
  return { id, node: element("li", {}, box("", title, about), box("actions", buttons)) };
}

export function modelList(models, { datasets, aliases }, leaving) {
  const activity = new Activity(leaving);
  const sources = new Map(datasets.map((dataset) => [dataset.id, datasetName(dataset)]));
  function modelRow(model) {
    const badges = [badge(model.kind), aliasesOf(model, aliases).map((name) => badge(`alias ${name}`, "accent"))];
    const apart = particulars(model)
      .filter(([, value]) => value)
      .map(([term, value]) => `${term}: ${value}`);
    const source = sources.get(model.dataset_id) ?? (model.imported_from ? "Imported" : "Dataset deleted");
    const about = [
      paragraph("", "Predicts ", isolated(predicts(model)), " · ", code(model.formula)),
      dotted(source, format.moment(model.created_at), shortId(model), ...apart),
    ];
    return row(model, modelLink(model), modelName(model), badges, about, [
      anchor(place.link({ model: aliasesOf(model, aliases)[0] ?? model.id }), "button small", "Calculator"),
      button("Rename", () => renameModel(model), "quiet small"),
      button("Delete", () => activity.run((signal) => deleteModel(model, signal)), "quiet small"),
    ]);
  }
  return listCard("Models", models.map(modelRow), "None yet.", activity);
}

export function datasetList(datasets, { models }, leaving) {
  const activity = new Activity(leaving);
  const byFile = Map.groupBy(datasets, ({ sha256 }) => sha256);
  function datasetRow(dataset) {
    const copies = byFile.get(dataset.sha256).length;
    const size = `${format.counted(dataset.rows, "row")}, ${format.counted(dataset.columns.length, "column")}`;
    const used = format.counted(models.filter((model) => uses(model, dataset)).length, "model");
    const about = dotted(size, used, format.moment(dataset.created_at), shortId(dataset));
    const badges = copies > 1 && badge(`file stored ${copies} times`, "caution");
    return row(dataset, place.link({ dataset: dataset.id }), datasetName(dataset), badges, about, [
      button("Rename", () => renameDataset(dataset), "quiet small"),
      button("Delete", () => activity.run((signal) => deleteDataset(dataset, signal)), "quiet small"),
    ]);
  }
  return listCard("Datasets", datasets.map(datasetRow), "None yet.", activity);
}
