// The jobs under way, at the foot of every view of the workbench.

import { anchor, box, button, byId, element, fill, help, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { confirm } from "./dialog.js";
import * as jobs from "./jobs.js";
import { modelLink } from "./naming.js";

const rows = new Map(); // by job, and kept while it is shown, so that a poll does not take the focus from its button

export function watchJobs() {
  jobs.changes.addEventListener("change", show);
  show();
  jobs.findOthers().catch(() => {}); // a view reports an outage, or a key that may not list jobs
}

function show() {
  const shown = jobs.worthShowing();
  for (const [job, row] of rows) {
    if (shown.includes(job)) continue;
    row.node.remove();
    rows.delete(job);
  }
  for (const job of shown) {
    if (!rows.has(job)) byId("tray").append(rows.set(job, jobRow(job)).get(job).node);
    rows.get(job).update();
  }
}

function jobRow(job) {
  const title = job.title ?? `A job (${job.kind}) started elsewhere, ${format.moment(job.created_at)}`;
  const state = Object.assign(help(), { role: "status" });
  const bar = element("progress", { ariaLabel: title });
  const cancel = button("Cancel", job.request ? () => jobs.cancel(job) : cancelOthers, "small");
  const buttons = box("actions", cancel);

  function cancelOthers() {
    const warning = "It was started in another tab, or by someone else, who may be waiting for it.";
    confirm("Cancel this job?", warning, "Cancel the job", () => jobs.cancel(job));
  }

  function update() {
    if (state.textContent !== stateOf(job)) fill(state, stateOf(job));
    if (job.progress > 0) bar.value = job.progress;
    cancel.disabled = Boolean(job.isCancelling);
    if (!jobs.hasEnded(job) || bar.hidden) return;
    bar.hidden = true;
    const dismiss = () => jobs.forget(job);
    const id = job.makesModel && job.status === "succeeded" && job.result_url.split("/").at(-1);
    const open = id && Object.assign(anchor(modelLink({ id }), "button small primary", "Open"), { onclick: dismiss });
    fill(buttons, open, button("Dismiss", dismiss, "small"));
  }

  return { node: box("job", box("", strong(title), state), buttons, bar), update };
}

function stateOf({ status, error, isCancelling, isOffline }) {
  if (status === "succeeded")
    return `Finished${isCancelling ? " before it could be cancelled" : ""}. The model is stored.`;
  if (status === "failed") return `Failed. ${error.detail}`;
  if (status === "cancelled") return "Cancelled. Nothing was stored.";
  if (isOffline)
    return `No answer from the service. ${isCancelling ? "It is not cancelled yet" : "The job is not lost"}, and this keeps trying.`;
  if (isCancelling) return "Cancelling…";
  return status === "queued" ? "Waiting for its turn" : "Running";
}
