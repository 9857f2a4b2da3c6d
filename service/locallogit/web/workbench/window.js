// The bandwidth sliders of a local model. Moving one only previews; adopting stores a new model.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { actions, box, button, card, element, fill, help, message, paragraph } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as words from "../shared/words.js";
import { confirm } from "./dialog.js";
import { mentions } from "./formula.js";
import { makeModel, resumeMaking } from "./making.js";
import { isFlat, widths, windowOf } from "./naming.js";
import { asGlobal, withWindow } from "./variants.js";

// Ten round widths to a decade, about evenly spaced on a log scale.
const STEPS = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
const [NARROWEST, WIDEST] = [1 / 20, 10]; // as multiples of the term's spread
const PROBES = 40;
const DRAG_PAUSE_MS = 200;

const widthAt = (step) => Number(`${STEPS.at(step % STEPS.length)}e${Math.floor(step / STEPS.length)}`);
const stepOf = (width) => Math.round(STEPS.length * Math.log10(width));

/** `onPreview(bandwidth)` gets null for the model's own window. */
export function windowCard({ model, schema }, onPreview, leaving) {
  const [adopting, probing] = [new Activity(leaving), new Activity(leaving)];
  const [list, state, gaps] = [box("stack"), element("div", { role: "status" }), element("div", { role: "status" })];
  const adopt = button("", () => probing.run(adoptIfUseful), "primary");
  const buttons = actions(adopt, button("Reset", revert));
  let sliders = [];
  let bandwidth = null;

  function reset() {
    const typical = new Map(
      Object.entries(model.typical_window).filter(([term, width]) => !isFlat(model, term, width)),
    );
    sliders = Object.entries(model.smoothable).map(([term, spread]) =>
      slider(model, term, spread, typical.get(term) ?? null, preview),
    );
    fill(
      list,
      sliders.map(({ node }) => node),
    );
    fill(state, help(`This model’s window: ${windowOf(model)}.`));
    fill(gaps);
    probing.stop();
    buttons.hidden = true;
  }

  function revert() {
    reset();
    onPreview(null);
    sliders[0].input.focus();
  }

  function preview() {
    adopting.stop(); // the window being adopted is no longer the one on screen
    const entries = sliders.filter(({ width }) => width !== null).map(({ term, width }) => [term, width]);
    bandwidth = entries.length ? Object.fromEntries(entries) : null;
    const text = bandwidth
      ? `Previewing ${widths(model, bandwidth)}. Nothing is stored, and the calculator still uses this model’s own window.`
      : "With nothing smoothed, this is the global model, which the plot has as a dashed line.";
    fill(state, message("note", text));
    fill(adopt, bandwidth ? "Use this window" : "Fit the global model");
    fill(gaps);
    buttons.hidden = false;
    onPreview(bandwidth);
    probing.run(async (signal) => {
      await api.pause(DRAG_PAUSE_MS, signal);
      const answered = await shareAnswered(signal);
      fill(gaps, answered < 1 && message("caution", tooNarrow(answered)));
    });
  }

  /** Along the smoothed column where it is least, with the others at typical values. */
  async function shareAnswered(signal) {
    const isSmoothed = mentions(Object.keys(bandwidth ?? {}));
    const shares = [1];
    for (const { name } of schema.columns.filter((column) => isSmoothed(column.name))) {
      const body = { vary: [name], bandwidth, points: PROBES };
      const { predictions } = await api.json({ path: api.modelPath(model.id, "/effects"), body }, signal);
      shares.push(predictions.filter(({ status }) => status === "ok").length / predictions.length);
    }
    return Math.min(...shares);
  }

  async function adoptIfUseful(signal) {
    const answered = await shareAnswered(signal);
    const request = bandwidth ? withWindow(model, { bandwidth }) : asGlobal(model);
    const fit = () =>
      void makeModel(
        adopting,
        bandwidth ? `Fitting with ${widths(model, bandwidth)}` : "Fitting the global model",
        request,
      );
    if (answered > 0.5) fit();
    else confirm("Use so narrow a window?", paragraph("", tooNarrow(answered)), "Use it anyway", fit);
  }

  reset();
  resumeMaking(adopting);
  const about = help("How far the window reaches on each side. Narrower follows the data, and their noise.");
  return card("Bandwidth", about, list, state, gaps, probing.node, buttons, adopting.node);
}

const tooNarrow = (answered) =>
  `This window holds too few rows to give a risk ${answered ? `on ${Math.round(100 - 100 * answered)}% of the curve` : "anywhere on the curve"}.`;

/** The last position leaves the term unsmoothed, and its `width` null. A span's width varies from place to place. */
function slider(model, term, spread, start, onMove) {
  const steps = [NARROWEST * spread, WIDEST * spread, start || spread].map(stepOf);
  const [min, max] = [Math.min(...steps), Math.max(...steps) + 1];
  const name = words.labelWithUnit(model, term);
  const input = element("input", {
    type: "range",
    ariaLabel: name,
    min,
    max,
    value: start === null ? max : stepOf(start),
  });
  const reading = element("span", { className: "reading", ariaHidden: "true" });
  const state = { term, input, node: box("slider", element("span", { ariaHidden: "true" }, name), reading, input) };

  function set(width, prefix = "") {
    state.width = width;
    reading.textContent = input.ariaValueText = width === null ? "not smoothed" : `${prefix}± ${format.cell(width)}`;
  }

  input.oninput = () => {
    set(input.valueAsNumber === max ? null : widthAt(input.valueAsNumber));
    onMove();
  };
  const varies = model.span !== null;
  set(start && varies ? Number(start.toPrecision(3)) : start, varies ? "about " : "");
  return state;
}
