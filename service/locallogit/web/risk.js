// One case typed into a form, and its risk in plain words.

import { Activity } from "./activity.js";
import { pause } from "./api.js";
import { curlBox } from "./curl.js";
import { byId, element, fill, isolated, option, options, paragraph, warningList } from "./dom.js";
import * as format from "./format.js";
import { additiveWon, can } from "./variants.js";

const TYPING_PAUSE_MS = 200;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?$/i;

const NO_ANSWER = {
  missing_input: "A value that the model needs is missing.",
  insufficient_data: "The data hold too few cases like this one. A wider window may reach enough.",
  invalid_value: "A value cannot be read.",
  unknown_level: "A category is not one that the data hold.",
};
const FLAGS = {
  extrapolated: "A value lies outside the range of the data, so this is an extrapolation and may be far off.",
  few_events: "Among similar cases, very few had one of the two outcomes, so this rests on little evidence.",
  penalized: "The estimate is penalized, which keeps it away from the extremes where the data are thin or one-sided.",
  reduced: "Similar cases vary too little to fit the usual curve, so a simpler one was used here.",
  unusual: "The data hold almost no case with values like these together, so this may be far off.",
  missing_value: "A value is missing, so this rests on the cases in the data that also lacked it.",
  unseen_level: "The data hold no case of this category, so it is taken to be an average one.",
};

export function riskPanel(api, onCaseChange) {
  const activity = new Activity(byId("risk-activity"));
  const showCurl = curlBox(byId("risk-curl"), api, "the risk");
  const [form, answer] = ["risk-form", "risk-answer"].map(byId);
  let model = null;
  let fields = [];

  form.oninput = () => {
    predict();
    onCaseChange();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    predict();
  };

  /** The values typed so far, as [name, value]. */
  const typed = () =>
    fields.filter(({ control }) => control.value.trim()).map((field) => [field.column.name, valueOf(field)]);

  async function predict() {
    // The old risk goes before anything is asked, so that it never stands beside other inputs.
    activity.stop();
    showCurl();
    for (const { control } of fields) control.ariaInvalid = null;
    const empty = fields.filter(({ control }) => !control.value.trim()).map(({ column }) => column.name);
    fill(answer, empty.length && paragraph("help", `Fill in ${format.listed(empty)} to see the risk.`));
    if (empty.length) return;

    const request = { path: `/v1/models/${model.id}/predict`, body: { rows: [Object.fromEntries(typed())] } };
    const problem = await activity.run(async (signal) => {
      await pause(TYPING_PAUSE_MS, signal);
      fill(answer, describe(model, await api.json(request, signal)));
      showCurl(request);
    });
    const faulty = fields.find(({ column }) => column.name === problem?.column);
    if (faulty) faulty.control.ariaInvalid = "true";
  }

  /** The case carries over to another model of the same data. */
  function useModel(next, inputs = []) {
    const earlier = new Map(fields.map(({ column, control }) => [column.name, control.value]));
    model = next;
    fields = inputs.map((column, index) => field(next, column, `input-${index}`, earlier.get(column.name) ?? ""));
    fill(
      form,
      fields.map(({ box }) => box),
    );
    usePreview(null);
    if (model) predict();
    else activity.stop();
  }

  function usePreview(bandwidth) {
    const stored = can(model, "windows") && `From ${source(model)}.`;
    const text = bandwidth ? `${stored} The curve previews another. “Use this window” applies it here.` : stored;
    const note = byId("risk-window");
    if (note.textContent !== text) fill(note, text && paragraph(bandwidth ? "note" : "help", text));
  }

  return { useModel, usePreview, typed };
}

const source = (model) =>
  additiveWon(model) ? "the additive model" : `the stored window: ${format.storedWindow(model)}`;

function field(model, column, id, value) {
  const control = Object.assign(controlFor(column), { id, value });
  const label = element("label", { htmlFor: id }, format.column(model, column.name));
  const range = !column.levels && format.range(column);
  const help = range && element("span", { id: `${id}-range`, className: "help" }, `Data: ${range}`);
  if (help) control.setAttribute("aria-describedby", help.id);
  return { column, control, box: element("div", { className: "field" }, label, control, help) };
}

function controlFor({ type, levels, min, max }) {
  if (levels) return element("select", {}, option("", "Choose…"), options(levels));
  if (type === "date") return element("input", { type: `${min}${max}`.includes(":") ? "datetime-local" : "date" });
  // Not type="number", which drops the comma from 27,5 and leaves 275. A phone's decimal keypad has no minus.
  return element("input", { inputMode: min < 0 ? "text" : "decimal" });
}

/** What is not plainly a number goes as typed, for the service to read or refuse. */
function valueOf({ column, control: { value } }) {
  return column.type === "number" && PLAIN_NUMBER.test(value.trim()) && isFinite(value) ? Number(value) : value;
}

function describe(model, { event, conf_level, predictions: [prediction] }) {
  const { outcome, trials, labels } = model;
  const { status, probability, conf_low, conf_high, flags, causes, neighbors } = prediction;
  const behind = causes.length > 0 && paragraph("help", "This concerns ", isolated(format.listed(causes)), ".");
  if (status !== "ok") return [paragraph("no-risk", "No risk can be given"), paragraph("", NO_ANSWER[status]), behind];
  const isCounted = trials || outcome.startsWith("cbind(");
  const named = isCounted
    ? ["of one success in ", isolated(outcome)]
    : ["that ", isolated(outcome), " is ", isolated(event)];
  const subject = labels?.event ? ["of ", isolated(labels.event)] : named;
  const limits = `${format.percent(conf_low)} to ${format.percent(conf_high)}`;
  const isAdditive = additiveWon(model) || flags.includes("missing_value") || flags.includes("unseen_level");
  return [
    paragraph("subject", "Probability ", ...subject),
    paragraph("probability", format.percent(probability)),
    paragraph("interval", `${format.level(conf_level)} confidence interval: `, element("strong", {}, limits)),
    neighbors && !isAdditive && paragraph("help", `Estimated from ${format.counted(neighbors, "case")} in the window.`),
    warningList(flags.map((flag) => ({ detail: FLAGS[flag] ?? flag }))),
    behind,
  ];
}
