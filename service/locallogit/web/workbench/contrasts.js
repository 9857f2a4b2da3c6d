// The mean risk with one predictor set to each of some values, and how those risks differ.

import { choicesOf, positionOf, readTyped, typicalOf, usualRange, valueAt } from "../calculator/values.js";
import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { roundTicks } from "../shared/chart.js";
import { field, fieldRow, form, option, options, select, textInput } from "../shared/controls.js";
import { actions, box, button, card, element, fill, help, isolated, paragraph, strong, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";
import * as words from "../shared/words.js";
import { curlBox } from "./curl.js";
import { datasetPicker } from "./dataset-picker.js";
import { makeModel, resumeMaking } from "./making.js";
import { notices } from "./notices.js";
import { picture } from "./picture.js";
import { asAdditive, can } from "./variants.js";

const ABOUT =
  "Sets a predictor to the same value in every row, and averages the risks. The others stay as they are, so the result is adjusted for them. It shows a cause only if they include every confounder.";
const MOST_GROUPS = 8;
const TYPING_PAUSE_MS = 300;

export async function contrastsTab(subject, leaving) {
  const { model, schema, dataset } = subject;
  if (!can(model, "contrasts") || !schema.columns.length) return unavailable(model, leaving);
  const activity = new Activity(leaving);
  const rows = await datasetPicker("Average over", "The training rows", subject, leaving);
  const vary = select(schema.columns.map(({ name }) => option(name, words.label(model, name))));
  const groups = (dataset?.columns ?? []).filter(
    ({ name, level_count }) => level_count <= MOST_GROUPS && level_count && name !== model.outcome,
  );
  const by = select(
    option("", "No groups"),
    groups.map(({ name }) => option(name, words.label(model, name))),
  );
  const [values, content] = [fieldRow(), box("stack")];
  const plot = picture(model, "contrast", leaving);
  const curl = curlBox("the contrast");
  let readValues;

  function offerValues() {
    const column = schema.columns.find(({ name }) => name === vary.value);
    const controls = choicesOf(column) ? { Reference: select(options(choicesOf(column))) } : rangeControls(column);
    place.remember(`contrast ${model.id} ${column.name}`, controls);
    fill(
      values,
      Object.entries(controls).map(([label, control]) => field(label, control)),
    );
    readValues = () => {
      const given = Object.values(controls).map(({ value }) => readTyped(column, value));
      const wrong = given.find(({ value }) => value === undefined || value === null);
      if (wrong) throw new Problem({ detail: wrong.fault ?? "Give both values." });
      return [...new Set([...given.map(({ value }) => value), ...(choicesOf(column) ?? [])])];
    };
  }

  function show() {
    fill(content, !rows.hasRows() && help("This model has no rows of its own here. Choose some to average over."));
    plot.clear();
    curl.show();
    if (!rows.hasRows()) return activity.stop();
    activity.run(async (signal) => {
      await api.pause(TYPING_PAUSE_MS, signal);
      const set = readValues();
      const shared = { by: (by.value !== vary.value && by.value) || undefined, dataset_id: rows.id() };
      const request = { path: api.modelPath(model.id, "/contrasts"), body: { set: { [vary.value]: set }, ...shared } };
      fill(content, describe(model, vary.value, await api.json(request, signal)));
      plot.draw(
        { vary: vary.value, reference: set[0], ...shared },
        `The difference in risk along ${words.label(model, vary.value)}`,
      );
      curl.show(request);
    }, "Averaging…");
  }

  place.remember(`contrast ${model.id}`, { vary, by, rows: rows.control });
  vary.addEventListener("input", offerValues);
  offerValues();
  show();
  const choices = form(
    show,
    field("Predictor", vary),
    values,
    groups.length > 0 && field("Also within each", by),
    rows.node,
  );
  choices.oninput = show;
  return box(
    "columns wide-last",
    card("Compare", help(ABOUT), choices),
    card("Adjusted risks", activity.node, content, plot.node, curl.node),
  );
}

/** They start at two round values, near the typical one. */
function rangeControls(column) {
  const ticks = roundTicks(...usualRange(column), 8);
  const first = Math.min(
    Math.max(
      ticks.findLastIndex((tick) => tick <= positionOf(column, typicalOf(column))),
      0,
    ),
    ticks.length - 2,
  );
  const control = (tick) => textInput({ value: tick === undefined ? "" : valueAt(column, tick) });
  return { From: control(ticks[first]), To: control(ticks[first + 1]) };
}

function describe(model, name, answer) {
  const withLimits = (value, low, high, write) => [strong(write(value)), help(format.between(low, high, write))];
  function tabulate({ risks, differences }) {
    const row = ({ set, probability, conf_low, conf_high }, index) => {
      const change = differences[index - 1];
      return [
        isolated(words.valueWithUnit(model, name, set[name])),
        withLimits(probability, conf_low, conf_high, format.percent),
        change ? withLimits(change.difference, change.conf_low, change.conf_high, format.points) : "reference",
        change ? withLimits(change.ratio, change.ratio_low, change.ratio_high, format.ratio) : "reference",
      ];
    };
    return table("Adjusted risks", [words.label(model, name), "Risk", "Difference", "Risk ratio"], risks.map(row));
  }
  const heading = ({ value, rows }) =>
    element("h3", {}, `${words.label(model, answer.by)}: ${format.cell(value)} (${format.counted(rows, "row")})`);
  return [
    paragraph(
      "",
      `${words.risk(model)}, averaged over ${format.counted(answer.rows, "row")}, with ${format.level(answer.conf_level)} intervals. Differences are in percentage points.`,
    ),
    tabulate(answer),
    answer.groups?.map((group) => [heading(group), tabulate(group)]),
    notices(answer.warnings),
  ];
}

function unavailable(model, leaving) {
  const activity = new Activity(leaving);
  const refit = () => makeModel(activity, `Fitting ${model.formula}`, asAdditive(model));
  resumeMaking(activity);
  return card(
    "Contrasts",
    help(ABOUT),
    paragraph(
      "",
      "Contrasts need a global or an additive model with predictors. An additive one can bend as a local one does.",
    ),
    can(model, "windows") && actions(button("Fit this formula as an additive model", refit, "primary")),
    activity.node,
  );
}
