// The service's plots, to look at and to save. They are fetched, because an img tag cannot send the key.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { save } from "../shared/controls.js";
import { box, button, element, fill } from "../shared/dom.js";
import { modelName } from "./naming.js";

const [NARROWEST, WIDEST] = [280, 1000];
const ENLARGEMENT = 1.15; // brings the plots' text up to the size of the page's
const SLACK = 20; // by which the frame may change before the plot is drawn again
const SAVED_WIDTH = 800;
const DRAG_PAUSE_MS = 80;

export const fileName = (model, ending) =>
  `${modelName(model)
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .slice(0, 80)}${ending}`;

export const plotRequest = (model, file, query) => ({ path: api.modelPath(model.id, `/plots/${file}`), query });

/** `query()` gives the options of the plot that is on screen. */
export function saveButtons(model, name, query, leaving) {
  const activity = new Activity(leaving);
  function saver(format) {
    const fetched = (signal) =>
      api.blob(plotRequest(model, `${name}.${format}`, { ...query(), width: SAVED_WIDTH }), signal);
    const work = async (signal) => save(await fetched(signal), fileName(model, `-${name}.${format}`));
    const label = `Save ${format.toUpperCase()}`;
    return Object.assign(
      button(label, () => activity.run(work, "Drawing…", "Stopped."), "quiet small"),
      { ariaLabel: `${label} of the ${name} plot` },
    );
  }
  return box("saving", box("actions", saver("png"), saver("svg")), activity.node);
}

/** `draw(query, alt)` replaces the picture. It is drawn for the frame's width, so that a phone shows the same text. */
export function picture(model, name, leaving) {
  const activity = new Activity(leaving);
  const frame = box("plot");
  let [wanted, drawnWidth] = [null, 0];
  const saving = saveButtons(model, name, () => wanted.query, leaving);
  const node = Object.assign(box(`picture ${name}`, frame, activity.node, saving), { hidden: true });

  function draw(query, alt) {
    wanted = { query, alt };
    node.hidden = false;
    frame.ariaBusy = "true";
    load(wanted);
  }

  function load({ query, alt }) {
    if (!(drawnWidth = frame.clientWidth)) return; // until it is on the page
    const width = Math.min(Math.max(Math.floor(drawnWidth / ENLARGEMENT), NARROWEST), WIDEST);
    activity.run(async (signal) => {
      await api.pause(DRAG_PAUSE_MS, signal);
      try {
        show(await api.blob(plotRequest(model, `${name}.svg`, { ...query, width }), signal), alt);
      } catch (error) {
        if (!signal.aborted) show(null);
        throw error;
      }
    });
  }

  function show(blob, alt) {
    const image = blob && element("img", { src: URL.createObjectURL(blob), alt });
    image
      ?.decode()
      .catch(() => {})
      .then(() => frame.contains(image) || URL.revokeObjectURL(image.src));
    if (frame.firstChild?.complete) URL.revokeObjectURL(frame.firstChild.src);
    fill(frame, image).ariaBusy = null;
    saving.hidden = !blob;
  }

  function clear() {
    activity.stop();
    wanted = null;
    show(null);
    node.hidden = true;
  }

  new ResizeObserver(() => wanted && Math.abs(frame.clientWidth - drawnWidth) > SLACK && load(wanted)).observe(frame);
  return { node, draw, clear };
}
