// One piece of work at a time for a part of the page: that it is under way, why it failed, and what to do then.

import { forgetKey, hasKey } from "./api.js";
import { actions, button, element, fill, message, paragraph } from "./dom.js";
import { Problem } from "./problem.js";
import { inPlainWords } from "./words.js";

export class Activity {
  #controller = null;
  #leaving;
  #onRemedy;
  #status = element("div", { role: "status" });
  #problem = element("div", { role: "alert" });
  node = element("div", { className: "activity" }, this.#status, this.#problem);

  /** The work stops when `leaving` aborts. With `onRemedy(options, problem)`, a problem's remedies are buttons. */
  constructor(leaving, onRemedy) {
    [this.#leaving, this.#onRemedy] = [leaving, onRemedy];
    leaving?.addEventListener("abort", () => this.stop());
  }

  /**
   * Aborts the work before, and runs `work(signal)`, which must be safe to repeat. Resolves to the problem, if any.
   * `label` is shown meanwhile. With `ifStopped`, there is a button to stop it, after which that text is shown.
   */
  async run(work, label, ifStopped) {
    this.stop();
    if (this.#leaving?.aborted) return;
    const { signal } = (this.#controller = new AbortController());
    const stopper = ifStopped && button("Stop", () => this.say(ifStopped), "small");
    fill(this.#status, label && element("div", { className: "working" }, label, stopper));
    try {
      await work(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.#show(error, () => this.run(work, label, ifStopped));
      if (!(error instanceof Problem)) throw error;
      return error;
    } finally {
      if (!signal.aborted) fill(this.#status);
    }
  }

  stop() {
    this.#controller?.abort();
    fill(this.#status);
    fill(this.#problem);
  }

  say(text) {
    this.stop();
    fill(this.#status, message("note", text));
  }

  #show(problem, retry) {
    if (problem.code === "cancelled") return this.say(problem.detail);
    const remedies = (this.#onRemedy && problem.remedies) || [];
    const choices = remedies.map(({ label, options }) => button(label, () => this.#onRemedy(options, problem)));
    const needsOtherKey = problem.code === "forbidden" && hasKey();
    const withOtherKey = () => {
      forgetKey();
      retry();
    };
    const advice = !choices.length && !needsOtherKey && problem.hint && paragraph("", inPlainWords(problem.hint));
    const ways = actions(
      choices,
      (problem.isPassing || problem.status >= 500) && button("Try again", retry),
      needsOtherKey && button("Use another key", withOtherKey),
    );
    fill(this.#problem, message("fault", paragraph("detail", problem.message), advice, ways));
    this.#problem.scrollIntoView({ block: "nearest" });
  }
}
