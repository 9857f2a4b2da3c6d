// The choices that describe a model. The formula is the one record of the outcome and the predictors.

import { Problem } from "./api.js";
import { byId, element, fill, isolated, option, options } from "./dom.js";
import { isColumn, mentions, parse, termFor, write } from "./formula.js";

const COLUMN_CHOICES = ["weights", "cluster", "strata", "trials"];

const looksBinary = (column) => column.level_count === 2 || (column.type === "number" && column.max - column.min === 1);

export function fitForm(onChange) {
  const [form, formula, outcome, event] = ["fit-form", "formula", "outcome", "event"].map(byId);
  let dataset = null;
  let ticks = new Map();
  let eventsAreOf = null; // the formula's left side when the events were listed

  form.addEventListener("input", onChange);
  formula.oninput = followFormula;
  outcome.oninput = () => {
    const terms = parse(formula.value).terms.filter((term) => !isColumn(term, outcome.value));
    rewrite({ outcome: outcome.value && termFor(outcome.value), terms });
  };

  function tick(name, isTicked) {
    const parts = parse(formula.value);
    const terms = parts.terms.filter((term) => !isColumn(term, name));
    rewrite({ ...parts, terms: isTicked ? [...terms, termFor(name)] : terms });
  }

  function rewrite(parts) {
    formula.value = write(parts);
    followFormula();
  }

  function followFormula() {
    const parts = parse(formula.value);
    const column = dataset.columns.find(({ name }) => isColumn(parts.outcome, name));
    const isMentioned = mentions(parts.terms);
    outcome.value = column?.name ?? "";
    outcome.options[0].text = parts.outcome && !column ? "As in the formula" : "Choose…";
    for (const [name, box] of ticks) {
      box.disabled = name === column?.name;
      box.checked = isMentioned(name) && parts.terms.some((term) => isColumn(term, name));
      box.indeterminate = !box.checked && !box.disabled && isMentioned(name);
    }
    if (parts.outcome !== eventsAreOf) listEvents(column && looksBinary(column) ? valuesOf(column) : []);
    eventsAreOf = parts.outcome;
  }

  const valuesOf = (column) => column.levels ?? [column.min, column.max].map(String);

  function listEvents(values) {
    fill(event, option("", "Automatic"), options(values));
    byId("event-field").hidden = !values.length;
  }

  /** For an outcome whose values do not say which is the event. */
  function askForEvent(columnName) {
    const column = dataset.columns.find(({ name }) => name === columnName);
    if (column) listEvents(valuesOf(column));
    event.options[0].text = "Choose…";
    event.focus();
  }

  /** With `keepChoices`, as when a file is read again, those that still apply stay. */
  function useDataset(next, keepChoices) {
    dataset = next;
    form.hidden = !dataset;
    byId("setup-waiting").hidden = Boolean(dataset);
    if (!keepChoices) {
      form.reset();
      eventsAreOf = null;
    }
    if (!dataset) return;

    const named = (columns) => columns.map(({ name }) => option(name));
    const group = (label, columns) => columns.length && element("optgroup", { label }, named(columns));
    const others = dataset.columns.filter((column) => !looksBinary(column));
    fill(outcome, option(""), group("Likely outcomes", dataset.columns.filter(looksBinary)), group("Others", others));
    for (const select of COLUMN_CHOICES.map(byId)) {
      const chosen = select.value;
      fill(select, option("", "None"), named(dataset.columns)).value = chosen;
    }
    const checkbox = (name) =>
      element("input", { type: "checkbox", oninput: ({ target }) => tick(name, target.checked) });
    ticks = new Map(dataset.columns.map(({ name }) => [name, checkbox(name)]));
    const labels = [...ticks].map(([name, box]) => element("label", { className: "choice" }, box, isolated(name)));
    fill(byId("predictors"), labels);
    followFormula();
  }

  function useModel(model) {
    formula.value = model.formula;
    followFormula();
    const column = dataset.columns.find(({ name }) => name === model.outcome);
    const value = typeof model.event === "boolean" ? String(model.event).toUpperCase() : String(model.event);
    listEvents(column && valuesOf(column).includes(value) ? valuesOf(column) : [value]);
    event.value = value;
    form.elements.kind.value = model.kind;
    const chosen = { ...model, weights: model.weights?.column };
    for (const name of COLUMN_CHOICES) byId(name).value = chosen[name] ?? "";
    byId("weights-type").value = model.weights?.type ?? "";
    byId("design").open = COLUMN_CHOICES.some((name) => chosen[name]);
  }

  /** The body of a request to fit. */
  function read() {
    const chosen = (id) => byId(id).value || undefined;
    return {
      dataset_id: dataset.id,
      kind: form.elements.kind.value,
      formula: formula.value.trim(),
      event: chosen("event"),
      weights: chosen("weights") && { column: chosen("weights"), type: chosen("weights-type") },
      cluster: chosen("cluster"),
      strata: chosen("strata"),
      trials: chosen("trials"),
    };
  }

  function refuseIfIncomplete() {
    const parts = parse(formula.value);
    const refuse = (control, detail) => {
      control.focus();
      throw new Problem({ detail });
    };
    if (!parts.outcome) refuse(outcome, "Choose the outcome.");
    if (!parts.terms.length) refuse(formula, "Tick at least one predictor, or write one after the ~.");
    if (byId("weights").value && !byId("weights-type").value) {
      byId("design").open = true;
      refuse(byId("weights-type"), "Say whether the weights are survey weights or counts.");
    }
  }

  return { useDataset, useModel, read, refuseIfIncomplete, askForEvent };
}
