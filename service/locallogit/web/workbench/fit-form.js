// The choices that describe a model, and the button that fits it.

import { Activity } from "../shared/activity.js";
import { choice, field, fieldRow, form, group, option, options, select, textInput } from "../shared/controls.js";
import { actions, badge, box, button, card, details, element, fill, help, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";
import { CONTROLS } from "../shared/words.js";
import { formulaPicker } from "./formula-picker.js";
import { LONGEST_NAME } from "./housekeeping.js";
import { labelsForm } from "./labels-form.js";
import { makeModel, resumeMaking } from "./making.js";
import { suggestKind } from "./suggestion.js";
import { finerOptions, fitRequest } from "./variants.js";

const KINDS = {
  additive: "The best risks from many predictors, with gaps allowed",
  global: "Ordinary logistic regression, with odds ratios",
  local: "The shape of the risk in one to three numbers",
};

export const draftKey = (dataset, source) => `draft ${dataset.id} ${source?.id ?? ""}`;

/** It starts from the `source` model, if there is one. `onReadingRemedy` reads the dataset's file again. */
export function fitCard(dataset, source, onReadingRemedy, leaving) {
  const start = place.kept(draftKey(dataset, source)) ?? (source ? { ...source, name: null, isKindChosen: true } : {});
  const activity = new Activity(leaving, applyRemedy);
  const picker = formulaPicker(dataset);
  const kinds = kindPicker(start);
  const labels = labelsForm(dataset.columns, start.labels);
  const design = designForm(dataset, start);
  const name = textInput({ value: start.name ?? "", maxLength: LONGEST_NAME, placeholder: "Optional" });
  let target = null;

  function read() {
    const body = {
      dataset_id: dataset.id,
      kind: kinds.kind(),
      ...picker.read(),
      labels: labels.read(),
      name: name.value.trim() || undefined,
    };
    const isLikeSource = source?.kind === body.kind && source.formula === body.formula;
    return { ...(isLikeSource && finerOptions(source)), ...body, ...design.read(body.kind) };
  }

  function follow() {
    // "Risk of diabetes" must not outlive a change to another outcome, or to the opposite event.
    if (target && target !== picker.target()) labels.forgetEvent();
    target = picker.target();

    const { used, isShaped, isChosen } = picker.predictors();
    kinds.suggest(...suggestKind(dataset, used, isShaped));
    labels.showOnly(isChosen ? used : []);
    design.useKind(kinds.kind());
  }

  function changed() {
    follow();
    place.keep(draftKey(dataset, source), { ...read(), isKindChosen: kinds.isChosen() });
  }

  function applyRemedy(remedy, { remedies }) {
    if (!("event" in remedy)) return onReadingRemedy(remedy);
    picker.setEvent(
      remedy.event,
      remedies.map(({ options }) => options.event),
    );
    target = null; // there was no event before, so none has changed
    changed();
    fit();
  }

  async function fit() {
    const incomplete = await activity.run(() => [picker, design].forEach((part) => part.refuseIfIncomplete()));
    const body = read();
    if (!incomplete) makeModel(activity, `Fitting ${body.name ?? body.formula}`, fitRequest(body));
  }

  picker.set(start);
  follow();
  resumeMaking(activity);
  const fields = form(
    fit,
    picker.node,
    kinds.node,
    field("Name", name),
    labels.node,
    design.node,
    actions(button("Fit the model", null, "primary")),
  );
  fields.oninput = changed;
  return card("Fit a model", fields, activity.node);
}

/** The suggestion is taken until the user picks a kind. */
function kindPicker(start) {
  let isChosen = Boolean(start.isKindChosen);
  const reason = help();
  const cards = Object.entries(KINDS).map(([kind, about]) => {
    const input = element("input", { type: "radio", name: "kind", value: kind, checked: kind === start.kind });
    const mark = badge("suggested", "accent");
    input.onclick = () => (isChosen = true);
    return { kind, input, mark, node: choice(input, strong(format.capital(kind)), " ", mark, help(about)) };
  });

  function suggest(suggested, why) {
    for (const { kind, input, mark } of cards) {
      mark.hidden = kind !== suggested;
      if (!isChosen) input.checked = kind === suggested;
    }
    fill(reason, `The ${suggested} kind is suggested because ${why}.`);
  }

  const node = group(
    "Kind",
    box(
      "kinds",
      cards.map((one) => one.node),
    ),
    reason,
  );
  return { node, suggest, kind: () => cards.find(({ input }) => input.checked).kind, isChosen: () => isChosen };
}

function designForm({ columns }, start) {
  const column = (name) =>
    Object.assign(select(option("", "None"), options(columns.map((one) => one.name))), { value: name ?? "" });
  const weights = column(start.weights?.column);
  const type = select(
    option("", "Choose…"),
    option("sampling", "Survey weights"),
    option("frequency", "Counts of repeated rows"),
  );
  const controls = {
    cluster: column(start.cluster),
    strata: column(start.strata),
    trials: column(start.trials),
    subset: textInput({ value: start.subset ?? "", placeholder: "e.g. age >= 18" }),
  };
  const ridge = JSON.stringify(start.penalty?.ridge ? start.penalty : { ridge: "auto" });
  const penalty = select(option("", "Only if needed"), option('"firth"', "Firth’s"), option(ridge, "Ridge"));
  const penaltyField = field("Penalty", penalty);
  const wasAutomatic = start.warnings?.some(({ code }) => code === "separation");
  type.value = start.weights?.type ?? "";
  penalty.value = start.penalty?.ridge ? ridge : start.penalty === "firth" && !wasAutomatic ? '"firth"' : "";

  const fields = Object.entries(controls).map(([name, control]) => field(CONTROLS[name], control));
  const node = details(
    "Weights, clusters and more",
    fieldRow(field("Weights", weights), field("The weights are", type), fields, penaltyField),
  );
  node.open = [weights, penalty, ...Object.values(controls)].some(({ value }) => value);

  const read = (kind) => ({
    ...Object.fromEntries(
      Object.entries(controls).map(([name, { value }]) => [name, value.trim() ? value : undefined]),
    ),
    weights: weights.value ? { column: weights.value, type: type.value } : undefined,
    ...(kind === "global" && penalty.value && { penalty: JSON.parse(penalty.value) }),
  });

  function refuseIfIncomplete() {
    if (!weights.value || type.value) return;
    node.open = true;
    type.focus();
    throw new Problem({ detail: "Say whether the weights are survey weights or counts." });
  }

  return { node, read, refuseIfIncomplete, useKind: (kind) => (penaltyField.hidden = kind !== "global") };
}
