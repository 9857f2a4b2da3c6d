// Why something failed, in the service's words where it gave any.

export class Problem extends Error {
  constructor({ detail, hint, code, status, column, remedies = [] }) {
    super(detail);
    Object.assign(this, { detail, hint, code, status, column, remedies });
  }

  /** Whether the same request may well succeed later. */
  get isPassing() {
    return this.code === "no_answer" || [429, 502, 503, 504].includes(this.status);
  }
}
