// The same case with one value changed.

import { Activity } from "../shared/activity.js";
import { pause } from "../shared/api.js";
import { roundTicks } from "../shared/chart.js";
import { field } from "../shared/controls.js";
import { box, element, fill, help, message, paragraph, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as words from "../shared/words.js";
import { isDoubtful, reasons } from "./answer.js";
import { controlFor } from "./case-form.js";
import { choicesOf, positionOf, readTyped, usualRange } from "./values.js";

const DRAG_PAUSE_MS = 80;

/** `contrast(row, name, value, signal)` may give the difference's interval. `onAnswer` gets what to mark, or null. */
export function whatIf(schema, suppose, contrast, onAnswer, leaving) {
  const activity = new Activity(leaving);
  const controls = box("supposing");
  const answer = element("div", { role: "status", className: "stack" });
  const node = element("div", { className: "what-if stack", hidden: true }, controls, answer, activity.node);
  let column, row, prediction, control, slider;

  function wait() {
    activity.stop();
    fill(answer);
    controls.inert = true;
  }

  /** Without a prediction to set it against, it is hidden. */
  function show(nextColumn, nextRow, nextPrediction) {
    if (nextColumn !== column) build((column = nextColumn));
    [row, prediction] = [nextRow, nextPrediction];
    node.hidden = !prediction;
    controls.inert = false;
    if (slider && !control.value) slider.value = row[column.name];
    if (prediction) ask();
  }

  function build() {
    const label = `What if ${words.labelWithUnit(schema, column.name)} were`;
    control = Object.assign(controlFor(column), { oninput: ask });
    slider = column.type === "number" && !choicesOf(column) && sliderFor(column, label);
    if (slider) {
      slider.oninput = () => {
        control.value = slider.value;
        ask();
      };
    }
    fill(controls, field(label, control), slider);
  }

  function ask() {
    const { value, fault, note } = readTyped(column, control.value);
    activity.stop();
    onAnswer(null);
    control.ariaInvalid = fault ? "true" : null;
    fill(answer, fault && message("caution", fault));
    if (value === undefined || value === null) return;
    if (slider) slider.value = value;
    activity.run(async (signal) => {
      await pause(DRAG_PAUSE_MS, signal);
      const [other] = await suppose([{ ...row, [column.name]: value }], signal);
      if (other.status !== "ok" || isDoubtful(other)) {
        control.ariaInvalid = "true";
        return fill(answer, message("caution", strong("No reliable risk. "), reasons(other).join(" ")));
      }
      const limits = await contrast(row, column.name, value, signal);
      fill(answer, note && help(note), describe(prediction, other, limits));
      onAnswer({ position: positionOf(column, value), probability: other.probability });
    });
  }

  return { node, wait, show };
}

function sliderFor(column, label) {
  const [low, high] = usualRange(column);
  const steps = roundTicks(low, high > low ? high : low + 1, 60);
  const step = Number((steps[1] - steps[0]).toPrecision(1));
  return element("input", { type: "range", min: steps[0], max: steps.at(-1), step, ariaLabel: `${label}, by slider` });
}

function describe(own, other, limits) {
  const interval = format.between(other.conf_low, other.conf_high, format.percent);
  const spread = limits ? ` (${format.between(limits.conf_low, limits.conf_high, format.points)})` : "";
  const change = `${format.points(other.probability - own.probability)} percentage points${spread}`;
  return [
    paragraph(
      "",
      "The risk would be ",
      strong(format.percent(other.probability)),
      ` (${interval}): a change of ${change}.`,
    ),
    help("This compares cases in the data, and is not the effect of a treatment. ", reasons(other).join(" ")),
  ];
}
