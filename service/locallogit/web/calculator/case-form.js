// The fields of one case, each of which says what is wrong with it.

import { choice, field, option, options, select, textInput } from "../shared/controls.js";
import { box, element, fill } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as words from "../shared/words.js";
import { choicesOf, hasTime, notKnown, readTyped } from "./values.js";

export function controlFor(column) {
  const choices = choicesOf(column) && options(choicesOf(column));
  if (choices) return select(option("", "Choose…"), choices);
  if (column.type === "date") return element("input", { type: hasTime(column) ? "datetime-local" : "date" });
  // Not type="number", which drops the comma from 27,5 and leaves 275. A phone's decimal keypad has no minus.
  return textInput({ inputMode: column.min < 0 ? "text" : "decimal" });
}

/** `start` maps a column's name to its text. */
export function caseForm(schema, start, onChange) {
  const fields = schema.columns.map((column) => caseField(schema, column, start.get(column.name) ?? ""));
  const node = element(
    "form",
    { className: "fields", noValidate: true, oninput: onChange },
    fields.map((one) => one.node),
  );
  node.onsubmit = (event) => event.preventDefault();

  /** The values that can be used, and the names of the fields that are blank or cannot be read. */
  function read() {
    const readings = fields.map((one) => ({ name: one.name, ...one.read() }));
    const names = (isWanted) => readings.filter(isWanted).map(({ name }) => name);
    return {
      row: Object.fromEntries(readings.filter((one) => "value" in one).map(({ name, value }) => [name, value])),
      blank: names((one) => !("value" in one) && !one.fault),
      faulty: names((one) => one.fault),
    };
  }

  const named = (names) => fields.filter(({ name }) => names.includes(name));
  return {
    node,
    read,
    typed: () => fields.map(({ name, text }) => [name, text()]).filter(([, text]) => text),
    mark: (names, text) => named(names).forEach((one) => one.mark(text)),
    allowGaps: (names) => named(names).forEach((one) => one.allowGap()),
    clear: () => fields.forEach((one) => one.set("")),
  };
}

function caseField(schema, column, start) {
  const control = controlFor(column);
  const label = words.labelWithUnit(schema, column.name);
  const gap = element("input", { type: "checkbox", ariaLabel: `${label} is not known` });
  const gapChoice = choice(gap, "Not known");
  const remark = box("remark");
  const range = !choicesOf(column) && column.min !== null && `Data: ${format.range(column)}`;
  const node = field(label, control, [range, remark]);
  let unoffered = ""; // a link's value that the control cannot hold

  node.append(box("", node.lastChild, gapChoice));
  node.oninput = () => (unoffered = "");
  const text = () => (gap.checked ? notKnown(column) : unoffered || control.value);

  function set(typed) {
    gap.checked = readTyped(column, typed).value === null;
    control.value = gap.checked ? "" : typed;
    unoffered = gap.checked || control.value === typed ? "" : typed;
  }

  function mark(fault, note) {
    control.ariaInvalid = fault ? "true" : null;
    fill(remark, fault ?? note);
  }

  function read() {
    const unusable = unoffered && { fault: `The link gives “${unoffered}”, which this field cannot take.` };
    const reading = unusable || (gap.checked ? { value: null } : readTyped(column, control.value));
    control.disabled = gap.checked;
    mark(reading.fault, reading.note);
    return reading;
  }

  set(start);
  gapChoice.hidden = !gap.checked;
  return { name: column.name, node, text, set, read, mark, allowGap: () => (gapChoice.hidden = false) };
}
