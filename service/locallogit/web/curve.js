// The risk along one predictor, under the stored window or a previewed one.

import { Activity } from "./activity.js";
import { pause } from "./api.js";
import { curlBox } from "./curl.js";
import { byId, fill, option, options } from "./dom.js";
import * as format from "./format.js";
import { isColumn } from "./formula.js";
import { clearPlot, plotRequest, showPlot } from "./plot.js";

const DRAG_PAUSE_MS = 80;

/** `typedCase()` gives the values in the risk form, as [name, value]. */
export function curvePanel(api, typedCase) {
  const activity = new Activity(byId("curve-activity"));
  const showCurl = curlBox(byId("curve-curl"), api, "the curve");
  const [frame, vary, by, hold] = ["curve-plot", "vary", "by", "hold"].map(byId);
  let model = null;
  let inputs = []; // their names
  let bandwidth = null;
  let drawnWidth = 0;

  by.onchange = hold.onchange = draw;
  vary.onchange = () => {
    listGroups();
    draw();
  };
  new ResizeObserver(() => inputs.length && frame.clientWidth !== drawnWidth && draw()).observe(frame);

  function listGroups() {
    const others = inputs.filter((name) => name !== vary.value);
    offer(by, [option("", "No groups"), ...options(others)]);
  }

  async function draw() {
    const held = hold.checked ? typedCase().filter(([name]) => name !== vary.value && name !== by.value) : [];
    const request = plotRequest(frame, model, "effect", {
      vary: vary.value,
      by: by.value,
      at: held.map(([name, value]) => `${name}:${value}`),
      bandwidth:
        bandwidth &&
        Object.entries(bandwidth)
          .map(([term, width]) => `${term}:${width}`)
          .join(","),
    });
    const alt =
      `The probability that ${model.outcome} is ${model.event}, along ${vary.value}, with its interval` +
      (bandwidth ? `. Preview of ${format.widths(bandwidth)}` : "");
    drawnWidth = frame.clientWidth;
    frame.ariaBusy = "true";
    showCurl(request);
    const problem = await activity.run(async (signal) => {
      await pause(DRAG_PAUSE_MS, signal);
      showPlot(frame, await api.blob(request, signal), alt);
    });
    if (problem) clearPlot(frame);
  }

  function useModel(next, columns = []) {
    [model, inputs, bandwidth] = [next, columns.map(({ name }) => name), null];
    activity.stop();
    clearPlot(frame);
    byId("curve").hidden = !inputs.length;
    byId("hold-field").hidden = by.parentElement.hidden = inputs.length < 2;
    const smoothed = columns.find(({ name }) => model.smooth?.some((term) => isColumn(term, name)));
    offer(vary, options(inputs), (smoothed ?? columns.find(({ levels }) => !levels))?.name);
    listGroups();
    if (inputs.length) draw();
  }

  function usePreview(next) {
    bandwidth = next;
    draw();
  }

  return { useModel, usePreview, followCase: () => hold.checked && draw() };
}

/** Replaces the options, and keeps the choice if it is still among them. */
function offer(select, choices, otherwise) {
  const chosen = [select.value, otherwise].find((wanted) => choices.some(({ value }) => value === wanted));
  fill(select, choices);
  if (chosen !== undefined) select.value = chosen;
}
