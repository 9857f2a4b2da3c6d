// Calls the service. A request is plain data, so that the same one can be sent and be written as curl:
// { path, method, query, body, file }, of which only `path` is needed.

const ATTEMPTS_WHEN_BUSY = 4;
const SLOWEST_POLL_MS = 500;

/** Why a request failed, in the service's words where it gave any. */
export class Problem extends Error {
  constructor({ detail, hint, code, column }) {
    super(detail);
    Object.assign(this, { hint, code, column });
  }
}

export function urlOf({ path, query = {} }) {
  const url = new URL(`.${path}`, document.baseURI); // relative, for a proxy that serves us under a prefix
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) url.searchParams.append(name, value);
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

export class Api {
  #key = null;
  #askForKey;
  #asking = null;

  /** `askForKey(check)` resolves to a key that `check` accepted. */
  constructor(askForKey) {
    this.#askForKey = askForKey;
  }

  get hasKey() {
    return this.#key !== null;
  }

  json = (request, signal) => this.#read(request, signal, (response) => response.json());

  blob = (request, signal) => this.#read(request, signal, (response) => response.blob());

  /** Runs the request as a job and gives its result. Aborting cancels the job in the service. */
  async job(request, signal, onProgress) {
    signal.throwIfAborted();
    // Not abortable: a job whose id never arrived could not be cancelled.
    let job = await this.json({ ...request, headers: { Prefer: "respond-async" } });
    const path = `/v1/jobs/${job.id}`;
    try {
      for (let wait = 30; ["queued", "running"].includes(job.status); wait = Math.min(1.5 * wait, SLOWEST_POLL_MS)) {
        await pause(wait, signal);
        job = await this.json({ path }, signal);
        onProgress(job.progress);
      }
    } catch (error) {
      if (signal.aborted) await this.discard(path);
      throw error;
    }
    if (job.status !== "succeeded") throw new Problem(job.error ?? { detail: "The job was cancelled elsewhere." });
    return this.json({ path: job.result_url }, signal);
  }

  /** Deletes what the page made and no longer needs. If the service would rather keep it, it may. */
  discard = (path) => this.#send({ path, method: "DELETE" }).catch(() => {});

  async #read(request, signal, parse) {
    const content = await parse(await this.#send(request, signal));
    signal?.throwIfAborted(); // an answer that has been superseded never reaches its caller
    return content;
  }

  async #send(request, signal) {
    for (let attempt = 1; ; attempt++) {
      const response = await exchange(request, this.#key, signal);
      if (response.status === 401) {
        this.#asking ??= this.#askForKey(checkKey).finally(() => (this.#asking = null));
        this.#key = await this.#asking;
      } else if (response.status === 429 && attempt < ATTEMPTS_WHEN_BUSY) {
        await pause(1000 * (Number(response.headers.get("Retry-After")) || 1), signal);
      } else {
        return accepted(response);
      }
    }
  }
}

async function checkKey(key, signal) {
  await accepted(await exchange({ path: "/v1/aliases", query: { limit: 1 } }, key, signal));
}

const methodOf = ({ method, body, file }) => method ?? (body || file ? "POST" : "GET");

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
  try {
    return await fetch(urlOf(request), { method: methodOf(request), headers, body, signal, cache: "no-store" });
  } catch {
    signal?.throwIfAborted();
    const aboutFile = request.file ? " A file that has changed since you chose it must be chosen again." : "";
    throw new Problem({ detail: "The request got no answer.", hint: `Check that the service is running.${aboutFile}` });
  }
}

async function accepted(response) {
  if (response.ok) return response;
  const isOurs = response.headers.get("Content-Type") === "application/problem+json"; // a proxy's error is not
  throw new Problem(isOurs ? await response.json() : { detail: `The server answered HTTP ${response.status}.` });
}
