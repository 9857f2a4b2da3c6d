// Asks for the API key. It is kept in memory only.

import { Activity } from "./activity.js";
import { Problem } from "./api.js";
import { byId } from "./dom.js";

export function askForKey(check) {
  const dialog = byId("key-dialog");
  const input = byId("key");
  const activity = new Activity(byId("key-activity"));
  dialog.onclose = () => dialog.showModal(); // nothing on the page works without the key
  dialog.showModal();

  return new Promise((resolve) => {
    byId("key-form").onsubmit = (event) => {
      event.preventDefault();
      const key = input.value.trim();
      activity.run(async (signal) => {
        await check(key, signal).catch((problem) => {
          input.select();
          throw problem.code === "unauthorized" ? new Problem({ detail: "That is not this service’s key." }) : problem;
        });
        input.value = "";
        dialog.onclose = null;
        dialog.close();
        resolve(key);
      });
    };
  });
}
