// A model's aliases: names that links and programs can keep using after a refit.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { field, form, textInput } from "../shared/controls.js";
import { anchor, box, button, card, element, help, paragraph } from "../shared/dom.js";
import * as place from "../shared/place.js";
import { Problem } from "../shared/problem.js";
import { confirm } from "./dialog.js";
import { aliasesOf } from "./housekeeping.js";
import { describeModel } from "./naming.js";

const pathOf = (name) => `/v1/aliases/${encodeURIComponent(name)}`;

export function aliasCard(model, aliases, leaving) {
  const activity = new Activity(leaving);
  const input = textInput({ placeholder: "e.g. ward-risk" });

  /** `from` is the id that the user was told it points at, so that another's move in between is not undone. */
  async function put(name, from, force) {
    await api.json({
      path: pathOf(name),
      method: "PUT",
      query: { force },
      headers: from && { "If-Match": from },
      body: { model_id: model.id },
    });
    place.refresh();
  }

  async function set(signal) {
    const name = input.value.trim();
    if (!/^[a-z\d][\w.-]*$/i.test(name))
      throw new Problem({ detail: "An alias is made of letters, digits, dots, hyphens and underscores." });
    const absent = (problem) => (problem.status === 404 ? null : Promise.reject(problem));
    const holder = await api.json({ path: api.modelPath(name) }, signal).catch(absent);
    if (!holder || holder.id === model.id) return put(name);
    const moved = [
      paragraph("", `It now names ${describeModel(holder)}.`),
      paragraph("", "Everyone who uses it will get this model’s risks at once."),
    ];
    const offerToForce = (problem) => {
      if (problem.code !== "alias_conflict") throw problem;
      confirm("This would break callers", paragraph("", problem.detail), "Move it anyway", () =>
        put(name, holder.id, true),
      );
    };
    confirm(`Move “${name}” to this model?`, moved, "Move the alias", () => put(name, holder.id).catch(offerToForce));
  }

  function remove(name) {
    confirm(
      `Remove “${name}”?`,
      paragraph("", "Links and programs that use it will stop working. The model stays."),
      "Remove the alias",
      async () => {
        await api.remove(pathOf(name), {}, { "If-Match": model.id });
        if (place.address().get("model") === name) place.replace({ model: model.id, view: "use" });
        else place.refresh();
      },
    );
  }

  function row(name) {
    const removal = Object.assign(
      button("Remove", () => remove(name), "quiet small"),
      { ariaLabel: `Remove: ${name}` },
    );
    return element("li", {}, anchor(place.link({ model: name }), "", name), removal);
  }

  return card(
    "Aliases",
    help(
      "An alias is a name for the calculator’s link and for programs. After a refit, move it to the new model, and they follow.",
    ),
    element("ul", { className: "rows" }, aliasesOf(model, aliases).map(row)),
    form(() => activity.run(set), box("picking", field("Alias", input), button("Set the alias"))),
    activity.node,
  );
}
