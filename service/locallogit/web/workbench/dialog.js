// A question that must be answered before anything is changed.

import { Activity } from "../shared/activity.js";
import { form } from "../shared/controls.js";
import { actions, button, element } from "../shared/dom.js";

/** It stays open if `act()` fails, or resolves to false. `tone` is that of its button. */
export function ask(heading, content, verb, act, tone = "primary") {
  const activity = new Activity();
  const close = () => dialog.close();
  const go = button(verb, null, tone);
  async function submit() {
    go.disabled = true;
    await activity.run(async () => (await act()) === false || close());
    go.disabled = false;
  }
  const body = form(submit, element("h2", {}, heading), content, activity.node, actions(button("Not now", close), go));
  const dialog = element("dialog", { ariaLabel: heading, onclose: () => dialog.remove() }, body);
  window.addEventListener("hashchange", close, { once: true });
  document.body.append(dialog);
  dialog.showModal();
}

export const confirm = (heading, content, verb, act) => ask(heading, content, verb, act, "danger");
