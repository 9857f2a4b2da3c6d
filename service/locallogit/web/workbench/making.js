// Making a model as a job, and opening it.

import * as place from "../shared/place.js";
import * as jobs from "./jobs.js";

export function makeModel(activity, title, request) {
  return activity.run(async (signal) => {
    const model = await jobs.run(title, request, signal, { makesModel: true });
    const view = place.address().get("view");
    place.go({ model: model.id, view: ["curves", "contrasts"].includes(view) ? view : "summary" });
  }, `${title}…`);
}

/** Waits again for one that was started from this place, before a reload or a look elsewhere. */
export function resumeMaking(activity) {
  const job = jobs.all().findLast((one) => one.makesModel && one.from === location.hash && !jobs.hasEnded(one));
  if (job) makeModel(activity, job.title, JSON.parse(job.asked));
}
