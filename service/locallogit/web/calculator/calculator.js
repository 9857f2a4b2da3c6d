// The calculator: one case and its risk. It asks only for what a predict key may have.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { choice, copyButton } from "../shared/controls.js";
import { anchor, banner, box, button, card, element, fill } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { describe, fieldFault, waiting } from "./answer.js";
import { caseForm } from "./case-form.js";
import { curveCard } from "./curve.js";
import { driversCard } from "./drivers.js";
import { typicalOf } from "./values.js";

const TYPING_PAUSE_MS = 300;
const FEW_FIELDS = 6;
const CASE = "case.";

export async function calculatorView(address, leaving) {
  const name = address.get("model");
  const schema = await api.json({ path: api.modelPath(name, "/schema") }, leaving);
  const { predict, suppose, contrast } = questions(name, schema);
  const linked = [...address]
    .filter(([key]) => key.startsWith(CASE))
    .map(([key, text]) => [key.slice(CASE.length), text]);

  const activity = new Activity(leaving);
  const form = caseForm(schema, new Map(linked.length ? linked : history.state?.case), edited);
  const answer = element("div", { className: "answer stack", role: "status" });
  const parts = schema.columns.length
    ? [curveCard(schema, suppose, contrast, leaving), driversCard(schema, suppose, leaving)]
    : [];

  function edited() {
    place.note({ case: form.typed() }, place.link({ model: name })); // the address must not go on naming another case
    update();
  }

  /** The old risk goes before anything is asked, so that it never stands beside other values. */
  function update() {
    const { row, blank, faulty } = form.read();
    const labelled = (names) => format.listed(names.map((one) => words.label(schema, one)));
    const lacking = blank.length > 4 ? `the ${blank.length} empty fields` : labelled(blank);
    const advice = faulty.length ? `Correct ${labelled(faulty)}` : blank.length && `Fill in ${lacking}`;
    fill(answer, waiting(advice && `${advice} to see the risk.`));
    for (const part of parts) part.wait();
    activity.run(async (signal) => {
      await api.pause(TYPING_PAUSE_MS, signal);
      const result = advice ? null : await predict({ rows: [row] }, signal);
      const prediction = result?.predictions[0];
      if (prediction) fill(answer, describe(schema, result.conf_level, prediction));
      if (prediction && fieldFault(prediction)) form.mark(prediction.causes, fieldFault(prediction));
      for (const part of parts) part.show(row, prediction, faulty.length > 0);
    });
  }

  /** The fields whose value may be unknown are those without which the model still answers. */
  async function findGaps() {
    const typical = Object.fromEntries(schema.columns.map((column) => [column.name, typicalOf(column)]));
    const names = Object.keys(typical);
    const risks = await suppose(
      names.map((one) => ({ ...typical, [one]: null })),
      leaving,
    );
    form.allowGaps(names.filter((_, index) => risks[index].status === "ok"));
  }

  function clear() {
    form.clear();
    edited();
  }

  if (schema.columns.length) await findGaps();
  update();
  const [curve, drivers] = parts.map(({ node }) => node);
  const entry = card("The case", form.node, box("footer", sharing(name, form), button("Clear", clear, "quiet small")));
  const result = card(words.risk(schema), answer, activity.node);
  drivers?.classList.add("last");
  result.classList.add("result");
  return [
    banner({
      title: schema.labels?.title ?? words.risk(schema),
      buttons: [anchor(place.link({ model: name, view: "summary" }), "button", "Open in the workbench")],
    }),
    schema.columns.length > FEW_FIELDS
      ? box("calculator long", box("stack", entry), box("stack", result, curve, drivers))
      : box("calculator", box("stack", entry, drivers), box("stack", result, curve)),
  ];
}

function questions(name, schema) {
  async function predict(body, signal) {
    const result = await api.json(
      { path: api.modelPath(name, "/predict"), body: { ...body, invalid_rows: "mark" } },
      signal,
    );
    if (result.model_id === schema.model_id) return result;
    place.refresh(); // the alias has moved, and its new model may have other fields and labels
    signal.throwIfAborted();
  }

  const suppose = async (rows, signal) => (await predict({ rows, hypothetical: true }, signal)).predictions;

  /** Null where the model, or the key, allows no interval for a difference. */
  async function contrast(row, column, value, signal) {
    if (!schema.capabilities.includes("contrasts") || row[column] === null || row[column] === value) return null;
    const body = { set: { [column]: [row[column], value] }, rows: [row] };
    const refused = (problem) => (problem.status < 500 ? null : Promise.reject(problem));
    return (await api.json({ path: api.modelPath(name, "/contrasts"), body }, signal).catch(refused))?.differences[0];
  }

  return { predict, suppose, contrast };
}

function sharing(name, form) {
  const withCase = element("input", { type: "checkbox" });
  function link() {
    const values = withCase.checked ? form.typed().map(([column, text]) => [CASE + column, text]) : [];
    return new URL(place.link([["model", name], ...values]), location.href).href;
  }
  return box("actions", copyButton("Copy link", link, "small"), choice(withCase, "Include the case"));
}
