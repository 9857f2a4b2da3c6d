// Sending a file, and the options for reading it.

import * as api from "../shared/api.js";
import { field, fieldRow, form, option, options, select, textInput } from "../shared/controls.js";
import { actions, button, details, element } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { CONTROLS } from "../shared/words.js";
import { LONGEST_NAME } from "./housekeeping.js";

export const IF_STOPPED = "Stopped. If the service had already read the whole file, it is stored all the same.";

const files = new Map(); // by the id of the dataset that each gave. A reload loses them.

export const fileOf = (dataset) => files.get(dataset.id);

/** Null unless this tab sent it. */
export const optionsOf = (dataset) => place.kept(`reading ${dataset.id}`);

/** A remedy's list adds to a list, and any other option replaces what was there. */
export function withRemedy(earlier, remedy) {
  const merged = ([name, value]) => [name, Array.isArray(value) ? [...(earlier[name] ?? []), ...value] : value];
  return { ...earlier, ...Object.fromEntries(Object.entries(remedy).map(merged)) };
}

/** Gives the function that uploads, which makes one dataset however often it is called. Its name is one that is free. */
export function uploader(file, query, name = file.name, replaced = null) {
  let request = null;
  return async (signal) => {
    request ??= api.once({
      path: "/v1/datasets",
      query: { ...query, name: await freeName(name, replaced, signal) },
      file,
    });
    const dataset = await api.json(request, signal);
    files.set(dataset.id, file);
    place.keep(`reading ${dataset.id}`, query);
    return dataset;
  };
}

async function freeName(wanted, replaced, signal) {
  const others = (await api.all("/v1/datasets", {}, signal)).filter(({ id }) => id !== replaced?.id);
  const taken = new Set(others.map(({ name }) => name));
  const stem = [...wanted].slice(0, LONGEST_NAME - 8).join("");
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem} (${number})`;
  return name;
}

export function readingOptions(given, onSubmit) {
  const lines = (example) =>
    element("textarea", { rows: 2, spellcheck: false, placeholder: `One a line, e.g. ${example}` });
  const text = (example) => textInput({ placeholder: example && `e.g. ${example}` });
  const menu = (...choices) => select(option("", "Automatic"), choices);
  const controls = {
    missing: lines("-99"),
    missing_in: lines("age:999"),
    not_missing: lines("NA"),
    types: lines("ward:category"),
    decimal: menu(option(".", "Point: 1,234.5"), option(",", "Comma: 1.234,5")),
    case: menu(option("merge", "Merge AA and Aa"), option("keep", "Keep them apart")),
    date_format: text("%d/%m/%Y"),
    header: menu(option("true", "Names the columns"), option("false", "There is none")),
    skip: text("1"),
    delimiter: text("; or tab"),
    encoding: text("iso-8859-2"),
    format: menu(options(["csv", "json", "jsonl", "parquet", "xlsx"])),
    sheet: text(""),
  };
  const entries = Object.entries(controls);
  for (const [name, control] of entries) control.value = [given[name] ?? []].flat().join("\n");

  const valueOf = ({ type, value }) =>
    type === "textarea"
      ? value
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean)
      : value;
  const read = () =>
    Object.fromEntries(entries.filter(([, { value }]) => value).map(([name, control]) => [name, valueOf(control)]));
  const fields = fieldRow(entries.map(([name, control]) => field(CONTROLS[name], control)));
  return details(
    "Reading options",
    form(() => onSubmit(read()), fields, actions(button("Read the file again"))),
  );
}
