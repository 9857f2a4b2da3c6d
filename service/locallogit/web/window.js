// The bandwidth sliders of a local model. Moving one only previews; adopting stores a new model.

import { Activity } from "./activity.js";
import { byId, element, fill } from "./dom.js";
import * as format from "./format.js";
import { can, withWindow } from "./variants.js";

// Ten round widths to a decade, about evenly spaced on a log scale.
const STEPS = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
const NARROWEST = 1 / 20; // as multiples of the term's spread
const WIDEST = 10;
const FLAT = 1000;

const widthAt = (step) => Number(`${STEPS.at(step % STEPS.length)}e${Math.floor(step / STEPS.length)}`);
const stepOf = (width) => Math.round(STEPS.length * Math.log10(width));

/** `onPreview(bandwidth)` gets null for the stored window. `onAdopted(model, request, signal)` shows the new model. */
export function windowPanel(api, onPreview, onAdopted) {
  const activity = new Activity(byId("window-activity"));
  let model = null;
  let sliders = [];
  let previewed = null;

  byId("revert").onclick = () => {
    reset();
    onPreview(null);
    sliders[0].input.focus();
  };
  byId("adopt").onclick = () =>
    activity.run(async (signal, stage) => {
      const request = withWindow(model, { bandwidth: previewed });
      await onAdopted(await api.job(request, signal, stage("Fitting with this window…")), request, signal);
      sliders[0].input.focus();
    });

  function preview() {
    activity.stop(); // the window being adopted is no longer the one on screen
    const entries = sliders.filter(({ width }) => width !== null).map(({ term, width }) => [term, width]);
    if (!entries.length && model.smooth.length) {
      // A bandwidth must name a term, and a window this wide smooths nothing.
      entries.push([sliders[0].term, widthAt(stepOf(FLAT * sliders[0].spread))]);
    }
    describe(entries.length ? Object.fromEntries(entries) : null);
    onPreview(previewed);
  }

  function describe(bandwidth) {
    previewed = bandwidth;
    const state = byId("window-state");
    state.className = bandwidth ? "note" : "help";
    state.textContent = bandwidth
      ? `Previewing ${format.widths(bandwidth)}. The risk and the checks still use the stored window.`
      : `Showing the stored window: ${format.storedWindow(model)}.`;
    byId("window-actions").hidden = !bandwidth;
  }

  function reset() {
    activity.stop();
    const typical = new Map(Object.entries(model.typical_window));
    sliders = Object.entries(model.smoothable).map(([term, spread], index) =>
      slider(`bandwidth-${index}`, term, spread, typical.get(term) ?? null, model.span !== null, preview),
    );
    fill(
      byId("sliders"),
      sliders.map(({ box }) => box),
    );
    describe(null);
  }

  function useModel(next) {
    model = next;
    const hasSliders = can(model, "windows") && Object.keys(model.smoothable).length > 0;
    byId("window").hidden = !hasSliders;
    if (hasSliders) return reset();
    activity.stop();
    sliders = [];
  }

  return { useModel };
}

/** The last position leaves the term unsmoothed, and its `width` null. A span's width `varies` from place to place. */
function slider(id, term, spread, start, varies, onMove) {
  const steps = [NARROWEST * spread, WIDEST * spread, start || spread].map(stepOf);
  const [min, max] = [Math.min(...steps), Math.max(...steps) + 1];
  const input = element("input", { id, type: "range", min, max, value: start === null ? max : stepOf(start) });
  const reading = element("span", { className: "reading", ariaHidden: "true" });
  const box = element("div", { className: "slider" }, element("label", { htmlFor: id }, term), input, reading);
  const state = { term, spread, input, box };

  function set(width, prefix = "") {
    state.width = width;
    reading.textContent = input.ariaValueText = width === null ? "not smoothed" : `${prefix}± ${width}`;
  }

  input.oninput = () => {
    set(input.valueAsNumber === max ? null : widthAt(input.valueAsNumber));
    onMove();
  };
  set(start && varies ? Number(start.toPrecision(3)) : start, varies ? "about " : "");
  return state;
}
