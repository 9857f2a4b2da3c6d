// One piece of work at a time for a part of the page, with its progress, its cancel button and its error.

import { Problem } from "./api.js";
import { element, fill, paragraph } from "./dom.js";

export class Activity {
  #controller = null;
  #label = element("span", { role: "status" });
  #bar = element("progress");
  #cancel = element("button", { type: "button", onclick: () => this.#cancelled() }, "Cancel");
  #problem = element("div", { role: "alert" });
  #line = element("div", { className: "activity" }, this.#label, this.#bar, this.#cancel);
  #startedFrom = null;

  constructor(container) {
    fill(container, this.#line, this.#problem);
    this.stop();
  }

  /**
   * Aborts the work before, and runs `work(signal, stage)`. Resolves to the problem, if there was one.
   * `stage(label)` shows a bar and a cancel button, and gives the function that moves the bar.
   */
  async run(work) {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    this.#startedFrom = document.activeElement;
    try {
      await work(signal, (label) => this.#stage(label));
    } catch (error) {
      if (signal.aborted) return;
      this.#show(error);
      if (!(error instanceof Problem)) throw error;
      return error;
    } finally {
      if (!signal.aborted) this.#rest();
    }
  }

  stop() {
    this.#controller?.abort();
    this.#rest();
    fill(this.#problem);
  }

  #stage(label) {
    this.#label.textContent = this.#bar.ariaLabel = label;
    this.#bar.removeAttribute("value");
    this.#bar.hidden = this.#cancel.hidden = false;
    return (fraction) => fraction > 0 && (this.#bar.value = fraction);
  }

  #rest() {
    if (document.activeElement === this.#cancel) this.#startedFrom.focus();
    this.#label.textContent = "";
    this.#bar.hidden = this.#cancel.hidden = true;
  }

  #cancelled() {
    this.stop();
    this.#label.textContent = "Cancelled.";
  }

  #show({ message, hint }) {
    const box = element("div", { className: "problem" }, paragraph("detail", message), hint && paragraph("hint", hint));
    fill(this.#problem, box);
  }
}
