// Calls the service. A request is plain data, so that the same one can be sent, kept and written as curl:
// { path, method, query, headers, body, file }, of which only `path` is needed.

import { askForKey } from "./key.js";
import { Problem } from "./problem.js";

const ATTEMPTS_WHEN_BUSY = 4;

let key = null; // in memory only
let asking = null;

export const hasKey = () => key !== null;

export function forgetKey() {
  key = null;
}

export const json = (request, signal) => read(request, signal, (response) => response.json());

export const blob = (request, signal) => read(request, signal, (response) => response.blob());

export const remove = (path, query, headers) => send({ path, query, headers, method: "DELETE" });

/** The items of every page of a list. */
export async function all(path, query, signal) {
  const items = [];
  let cursor = null;
  do {
    const page = await json({ path, query: { ...query, cursor, limit: 1000 } }, signal);
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** A request that makes one thing, however often it is sent. */
export function once(request) {
  const unique = crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID needs HTTPS
  return { ...request, headers: { ...request.headers, "Idempotency-Key": unique } };
}

export const modelPath = (name, rest = "") => `/v1/models/${encodeURIComponent(name)}${rest}`;

export const datasetPath = (id) => `/v1/datasets/${encodeURIComponent(id)}`;

export function urlOf({ path, query = {} }) {
  const url = new URL(`.${path}`, document.baseURI); // relative, for a proxy that serves us under a prefix
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if ((value ?? "") !== "") url.searchParams.append(name, value);
  }
  return url;
}

/** Rejects as soon as the signal aborts. */
export function pause(milliseconds, signal) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    setTimeout(resolve, milliseconds);
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}

async function read(request, signal, parse) {
  const response = await send(request, signal);
  const content = await parse(response).catch(() => unanswered(request, signal));
  signal?.throwIfAborted(); // an answer that has been superseded never reaches its caller
  return content;
}

async function send(request, signal) {
  for (let attempt = 1; ; attempt++) {
    const sent = key;
    const response = await exchange(request, sent, signal);
    if (response.ok) return response;
    if (response.status === 401) {
      if (key === sent) key = await (asking ??= askForKey(isKnown).finally(() => (asking = null)));
    } else if (response.status === 429 && attempt < ATTEMPTS_WHEN_BUSY) {
      await pause(1000 * (Number(response.headers.get("Retry-After")) || 1), signal);
    } else {
      const isOurs = response.headers.get("Content-Type") === "application/problem+json"; // a proxy's error is not
      const { status } = response;
      throw new Problem(isOurs ? await response.json() : { status, detail: `The server answered HTTP ${status}.` });
    }
  }
}

/** Every role may read this route. */
const isKnown = async (candidate) => (await exchange({ path: "/v2" }, candidate)).status !== 401;

async function exchange(request, key, signal) {
  const headers = { ...request.headers };
  // A header holds bytes, and the service reads the key as UTF-8.
  if (key !== null) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  let body;
  if (request.file) {
    body = new FormData();
    body.append("file", request.file);
  } else if (request.body) {
    body = JSON.stringify(request.body);
    headers["Content-Type"] = "application/json";
  }
  const options = { method: request.method ?? (body ? "POST" : "GET"), headers, body, signal, cache: "no-store" };
  return fetch(urlOf(request), options).catch(() => unanswered(request, signal));
}

function unanswered(request, signal) {
  signal?.throwIfAborted();
  const aboutFile = request.file ? " A file that has changed since you chose it must be chosen again." : "";
  const hint = `Check the connection, and that the service is running.${aboutFile}`;
  throw new Problem({ code: "no_answer", detail: "The request got no answer.", hint });
}
