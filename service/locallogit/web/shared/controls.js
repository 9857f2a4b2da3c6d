// The controls of forms, files in and out, and the clipboard.

import { box, button, element, fill } from "./dom.js";

let fields = 0;

export function field(label, control, advice) {
  control.id = `field-${++fields}`;
  const note = advice && element("div", { id: `${control.id}-help`, className: "help" }, advice);
  if (note) control.setAttribute("aria-describedby", note.id);
  return box("field", element("label", { htmlFor: control.id }, label), control, note);
}

export const fieldRow = (...children) => box("fields", children);

export const group = (legend, ...children) => element("fieldset", {}, element("legend", {}, legend), children);

export const textInput = (properties) =>
  element("input", { spellcheck: false, autocapitalize: "none", autocomplete: "off", ...properties });

export const option = (value, label = value) => new Option(label, value);

export const options = (values) => values.map((value) => option(value));

export const select = (...choices) => element("select", {}, choices);

/** Replaces the options, and keeps the choice if it is still among them. */
export function offer(control, ...choices) {
  const chosen = control.value;
  fill(control, choices);
  if ([...control.options].some(({ value }) => value === chosen)) control.value = chosen;
}

/** A checkbox or a radio button, with its words. */
export const choice = (input, ...words) => element("label", { className: "choice" }, input, element("span", {}, words));

export function form(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    event.stopPropagation(); // reading options may stand inside another form
    onSubmit();
  };
  return element("form", { className: "stack", noValidate: true, onsubmit }, children);
}

/** Opens the browser's chooser. Never resolves if the user closes it. */
export function chooseFile() {
  return new Promise((resolve) => {
    const input = element("input", { type: "file", onchange: () => resolve(input.files[0]) });
    input.click();
  });
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // not before the browser has read it
}

/** `text()` gives what to copy. */
export function copyButton(label, text, className) {
  const status = element("span", { role: "status", className: "help" });
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      fill(status, "Copied");
      setTimeout(() => fill(status), 3000);
    } catch {
      // Browsers keep the clipboard from a page that is served over plain HTTP from another machine.
      const shown = element("textarea", { readOnly: true, value: text(), ariaLabel: "Text to copy" });
      fill(status, "Selected: now copy it", shown);
      shown.select();
    }
  }
  return box("copy", button(label, copy, className), status);
}
