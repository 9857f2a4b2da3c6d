// Long work, as the service's jobs. The tab keeps a record of each, so it is followed across views, reloads and outages.

import * as api from "../shared/api.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";

const SLOWEST_POLL_MS = 500;
const PATIENT_POLL_MS = 1500;
const MOST_KEPT = 20;
const MOST_OTHERS = 5;
const MAKE_MODELS = ["fit", "recalibrate"];

// Each is { title, asked, request, from, makesModel } and then the service's { id, status, progress, … }.
// One that was started elsewhere has no request.
let jobs = null;
const awaited = new Map(); // each job that a view is waiting for, and the function that wakes it

export const changes = new EventTarget();

export const hasEnded = ({ status }) => !["queued", "running"].includes(status);

export function all() {
  if (!jobs) (jobs = place.kept("jobs") ?? []).filter((job) => !hasEnded(job)).forEach(follow);
  return jobs;
}

/** Those under way, and those whose end nobody has been told of. */
export const worthShowing = () =>
  all().filter((job) => !hasEnded(job) || (!awaited.has(job) && (job.makesModel || job.status !== "succeeded")));

const isUsable = (job) => !job.isCancelling && (!hasEnded(job) || job.status === "succeeded");

export const find = (request) => all().find((job) => job.asked === JSON.stringify(request) && isUsable(job));

/** Gives the result, from the job that has this request already if there is one. Aborting stops only the waiting. */
export async function run(title, request, signal, { makesModel = false } = {}) {
  signal.throwIfAborted();
  const earlier = find(request);
  const job = earlier ?? start(title, request, makesModel);
  await ending(job, signal);
  if (makesModel && job.isCancelling && job.status === "succeeded") {
    awaited.delete(job); // so that the tray offers the model
    changed();
    throw new Problem({ code: "cancelled", detail: "It was too late to cancel: the model is stored." });
  }
  const isSpent = makesModel || job.status !== "succeeded";
  const result = job.result_url && (await api.json({ path: job.result_url }, signal).catch(unlessGone));
  if (isSpent || !result) forget(job);
  if (result) return result;
  if (job.status === "succeeded" && earlier) return run(title, request, signal, { makesModel }); // its result expired
  throw new Problem(job.error ?? { code: "cancelled", detail: "Cancelled. Nothing was stored." });
}

function unlessGone(problem) {
  if (problem.status !== 404 && problem.code !== "no_result") throw problem;
}

export function cancel(job) {
  job.isCancelling = true;
  changed();
}

export function forget(job) {
  jobs = jobs.filter((other) => other !== job);
  changed();
}

/** Jobs of other tabs and other callers hold up ours, so they are shown too. */
export async function findOthers() {
  const { items } = await api.json({ path: "/v1/jobs" });
  for (const { id, kind, status, created_at } of items.filter((job) => !hasEnded(job)).slice(-MOST_OTHERS)) {
    if (all().some((job) => job.id === id)) continue;
    jobs.push({ id, kind, status, created_at, makesModel: MAKE_MODELS.includes(kind) });
    follow(jobs.at(-1));
  }
}

function start(title, request, makesModel) {
  const sent = api.once({ ...request, headers: { Prefer: "respond-async" } });
  const job = {
    title,
    asked: JSON.stringify(request),
    request: sent,
    from: location.hash,
    makesModel,
    status: "queued",
  };
  jobs = [...jobs.filter((other, index) => !hasEnded(other) || index >= jobs.length - MOST_KEPT), job];
  changed(); // kept before it is sent, so that a reload sends it again under the same key
  follow(job);
  return job;
}

function ending(job, signal) {
  if (hasEnded(job)) return;
  return new Promise((resolve, reject) => {
    awaited.set(job, resolve);
    signal.addEventListener("abort", () => {
      if (awaited.get(job) === resolve) awaited.delete(job);
      reject(signal.reason);
    });
  });
}

async function follow(job) {
  for (let wait = 30; !hasEnded(job); wait = Math.min(1.5 * wait, SLOWEST_POLL_MS)) {
    try {
      Object.assign(job, await latest(job), { isOffline: false });
    } catch (problem) {
      const lost = {
        detail: "The service no longer has this job.",
        hint: "Its data may have been deleted. Start it again.",
      };
      const wasNeverLetIn = problem.status === 429 && !job.id;
      if (wasNeverLetIn && job.isCancelling) job.status = "cancelled";
      else if (problem.isPassing) job.isOffline = problem.status !== 429;
      else Object.assign(job, { status: "failed", error: job.id && problem.status === 404 ? lost : { ...problem } });
    }
    // One of ours may have been found in the list before its id reached us.
    if (job.request) jobs = jobs.filter((other) => other === job || other.request || other.id !== job.id);
    changed();
    if (!hasEnded(job)) await api.pause(job.isOffline || !job.request ? PATIENT_POLL_MS : wait);
  }
  if (!job.request && !job.isCancelling && !(job.makesModel && job.status === "succeeded")) forget(job);
  awaited.get(job)?.();
}

/** Only the service's word counts as cancelled: the job may have finished first. */
async function latest(job) {
  if (!job.id) return api.json(job.request);
  const path = `/v1/jobs/${job.id}`;
  const state = await api.json({ path });
  if (!job.isCancelling || hasEnded(state)) return state;
  await api.remove(path);
  return api.json({ path });
}

function changed() {
  place.keep(
    "jobs",
    jobs.filter(({ request }) => request),
  );
  changes.dispatchEvent(new Event("change"));
}
