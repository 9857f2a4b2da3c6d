// Asks for the API key.

import { field } from "./controls.js";
import { button, element, fill, message } from "./dom.js";

/** Resolves to a key that `isKnown` accepts. */
export function askForKey(isKnown) {
  const input = element("input", { type: "password", autocomplete: "current-password", required: true });
  const refusal = element("div", { role: "alert" });
  const form = element(
    "form",
    { className: "stack" },
    element("h2", {}, "This service needs a key"),
    element("input", { autocomplete: "username", value: "locallogit", ariaLabel: "Service", hidden: true }),
    field("API key", input, "Whoever runs the service gives these out. It is forgotten when you leave."),
    refusal,
    button("Continue", null, "primary"),
  );
  const dialog = element("dialog", { ariaLabel: "Key", closedBy: "none" }, form);
  dialog.onclose = () => dialog.isConnected && dialog.showModal(); // nothing on the page works without the key
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const key = input.value.trim();
      try {
        if (!(await isKnown(key))) throw new Error("That is not a key of this service.");
        dialog.remove();
        resolve(key);
      } catch (error) {
        fill(refusal, message("fault", error.message));
        input.select();
      }
    };
  });
}
