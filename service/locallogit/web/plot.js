// Shows the service's plots. They are fetched, because an img tag cannot send the key.

import { element, fill } from "./dom.js";

const NARROWEST = 280;

/** Drawn at the frame's width, so that its text is the same size on a phone. */
export const plotRequest = (frame, model, name, query = {}) => ({
  path: `/v1/models/${model.id}/plots/${name}.svg`,
  query: { ...query, width: Math.max(frame.clientWidth, NARROWEST) },
});

export function showPlot(frame, blob, alt) {
  clearPlot(frame);
  fill(frame, element("img", { src: URL.createObjectURL(blob), alt }));
}

export function clearPlot(frame) {
  const old = frame.querySelector("img");
  old
    ?.decode()
    .catch(() => {})
    .then(() => URL.revokeObjectURL(old.src)); // not before it has finished loading
  frame.ariaBusy = null;
  fill(frame);
}
