// The words that a model's calculator, plots and report use in place of its columns' names.

import { field, fieldRow, textInput } from "../shared/controls.js";
import { box, details, element, fill, isolated } from "../shared/dom.js";
import { LONGEST_NAME } from "./housekeeping.js";

export function labelsForm(columns, start) {
  const input = (value, properties) => textInput({ value: value ?? "", maxLength: LONGEST_NAME, ...properties });
  const [title, event] = [input(start?.title), input(start?.event, { placeholder: "e.g. relapse in 5 years" })];
  const given = new Map(Object.entries(start?.columns ?? {}));
  const rows = columns.map(({ name }) => {
    const label = input(given.get(name)?.label, { ariaLabel: `Label of ${name}`, placeholder: "Label" });
    const unit = input(given.get(name)?.unit, { ariaLabel: `Unit of ${name}`, placeholder: "Unit" });
    return { name, label, unit, node: box("label-row", element("span", {}, isolated(name)), label, unit) };
  });
  const list = box("stack");

  function showOnly(used) {
    const nodes = rows.filter(({ name }) => used.some((column) => column.name === name)).map(({ node }) => node);
    if (nodes.length !== list.children.length || nodes.some((node) => !node.isConnected)) fill(list, nodes);
  }

  function read() {
    const text = ({ value }) => value.trim() || undefined;
    const labelled = rows.filter(({ label, unit }) => text(label) || text(unit));
    const columns = Object.fromEntries(
      labelled.map(({ name, label, unit }) => [name, { label: text(label), unit: text(unit) }]),
    );
    return text(title) || text(event) || labelled.length
      ? { title: text(title), event: text(event), columns }
      : undefined;
  }

  /** A title that came with the earlier event is likely to name it. */
  function forgetEvent() {
    event.value = "";
    if (title.value === start?.title) title.value = "";
  }

  const node = details("Words for the calculator", fieldRow(field("Title", title), field("Risk of", event)), list);
  node.open = Boolean(start);
  return { node, read, showOnly, forgetEvent };
}
