// The outcome, its event and the predictors. The formula is the one record of them, and the controls edit it.

import { choice, field, fieldRow, group, option, options, select } from "../shared/controls.js";
import { actions, box, button, code, element, fill, isolated } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { Problem } from "../shared/problem.js";
import { besideDot, isColumn, mentions, parse, termFor, withColumn, write } from "./formula.js";
import { looksBinary } from "./suggestion.js";

/** Gives a test of whether a formula may use a column as a predictor. */
function uses({ outcome, terms }) {
  const [isMentioned, isOutcome, away] = [mentions(terms), mentions([outcome]), besideDot(terms) ?? []];
  return (name) => isMentioned(name) && !isOutcome(name) && !away.some((term) => isColumn(term, name));
}

export function formulaPicker({ columns }) {
  const named = (some) => options(some.map(({ name }) => name));
  const optionGroup = (label, some) => some.length > 0 && element("optgroup", { label }, named(some));
  const others = columns.filter((column) => !looksBinary(column));
  const outcome = select(
    option(""),
    optionGroup("Likely outcomes", columns.filter(looksBinary)),
    optionGroup("Others", others),
  );
  const event = select();
  const eventField = field("Event", event);
  const formula = element("textarea", {
    rows: 2,
    spellcheck: false,
    autocapitalize: "none",
    className: "formula",
    oninput: follow,
  });
  const checkbox = (name) =>
    element("input", { type: "checkbox", oninput: ({ target }) => tick(name, target.checked) });
  const ticks = new Map(columns.map(({ name }) => [name, checkbox(name)]));
  let eventsAreOf = null; // the formula's left side when the events were listed

  outcome.oninput = () => {
    const terms = parse(formula.value).terms.filter((term) => !isColumn(term, outcome.value));
    rewrite({ outcome: outcome.value && termFor(outcome.value), terms });
  };

  function tick(name, isTicked) {
    rewrite({ terms: withColumn(parse(formula.value).terms, name, isTicked) });
  }

  function useTerms(terms) {
    rewrite({ terms });
    formula.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function rewrite(parts) {
    formula.value = write({ ...parse(formula.value), ...parts });
    follow();
  }

  function follow() {
    const parts = parse(formula.value);
    const column = columns.find(({ name }) => isColumn(parts.outcome, name));
    const [isUsed, away] = [uses(parts), besideDot(parts.terms)];
    outcome.value = column?.name ?? "";
    outcome.options[0].text = parts.outcome && !column ? "As in the formula" : "Choose…";
    for (const [name, box] of ticks) {
      box.disabled = name === column?.name;
      box.checked = isUsed(name) && (away !== null || parts.terms.some((term) => isColumn(term, name)));
      box.indeterminate = !box.checked && isUsed(name);
    }
    if (parts.outcome !== eventsAreOf)
      listEvents(column && looksBinary(column) ? (column.levels ?? [column.min, column.max]) : []);
    eventsAreOf = parts.outcome;
  }

  function listEvents(values) {
    fill(event, option("", "Automatic"), options(values.map(String)));
    eventField.hidden = !values.length;
  }

  /** `values` are all that the outcome takes, where only the service can tell. */
  function setEvent(value, values = []) {
    const text = (cell) => (typeof cell === "boolean" ? format.cell(cell) : String(cell));
    const offered = [...event.options].slice(1).map((one) => one.value);
    if (!offered.includes(text(value))) listEvents([...new Set([...values, value].map(text))]);
    event.value = text(value);
  }

  function set(body) {
    formula.value = body.formula ?? "";
    follow();
    if (body.event !== undefined) setEvent(body.event);
  }

  /** The columns that the right side may use, and whether it does more than list them. */
  function predictors() {
    const parts = parse(formula.value);

    const isPlain = (term) =>
      term.startsWith(".") || term.startsWith("factor(") || columns.some(({ name }) => isColumn(term, name));
    const isUsed = uses(parts.terms.length ? parts : { ...parts, terms: ["."] });
    const used = columns.filter(({ name }) => isUsed(name));
    return { used, isShaped: !parts.terms.every(isPlain), isChosen: parts.terms.length > 0 };
  }

  function refuseIfIncomplete() {
    const parts = parse(formula.value);
    if (parts.outcome && parts.terms.length) return;
    (parts.outcome ? formula : outcome).focus();
    throw new Problem({
      detail: parts.outcome ? "Tick at least one predictor, or write one after the ~." : "Choose the outcome.",
    });
  }

  const shortcuts = actions(
    button("All the others", () => useTerms(["."]), "quiet small"),
    button("None", () => useTerms([]), "quiet small"),
  );
  const node = [
    fieldRow(field("Outcome", outcome), eventField),
    group(
      "Predictors",
      shortcuts,
      box(
        "ticks",
        [...ticks].map(([name, input]) => choice(input, isolated(name))),
      ),
    ),
    field("Formula", formula, ["As in R. You can add terms such as ", code("log(bmi)"), " or ", code("age:sex"), "."]),
  ];
  const read = () => ({ formula: formula.value.trim(), event: event.value || undefined });
  const target = () => parse(formula.value).outcome && `${parse(formula.value).outcome} is ${event.value}`;
  return { node, read, set, setEvent, target, predictors, refuseIfIncomplete };
}
