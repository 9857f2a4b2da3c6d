// What raises and lowers a risk: how it differs from the risk with one value made typical.

import { Activity } from "../shared/activity.js";
import { box, card, element, fill, help, isolated, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as words from "../shared/words.js";
import { isDoubtful } from "./answer.js";
import { typicalOf } from "./values.js";

/** `suppose(rows, signal)` gives the predictions for cases that are not real. */
export function driversCard(schema, suppose, leaving) {
  const activity = new Activity(leaving);
  const content = box("stack");
  const node = card("What raises and lowers it", content, activity.node);

  function wait() {
    activity.stop();
    content.ariaBusy = "true";
  }

  function show(row, prediction) {
    const finish = (...children) => (fill(content, children).ariaBusy = null);
    if (prediction?.status !== "ok" || isDoubtful(prediction)) {
      return finish(help("Once there is a risk to rely on, this shows how much each value adds to it."));
    }
    activity.run(async (signal) => {
      const typical = schema.columns.map((column) => [column.name, typicalOf(column)]);
      const others = await suppose(
        typical.map(([name, value]) => ({ ...row, [name]: value })),
        signal,
      );
      const risk = prediction.probability;
      const drivers = typical.map(([name, usual], index) => {
        const other = others[index].status === "ok" && !isDoubtful(others[index]) ? others[index].probability : null;
        return { name, value: row[name], usual, other, change: other === null ? null : risk - other };
      });
      drivers.sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
      const widest = Math.max(Math.abs(drivers[0].change), Math.min(risk, 1 - risk) / 4); // a trifle gets no full bar
      finish(
        element(
          "ul",
          { className: "drivers" },
          drivers.map((driver) => describe(schema, driver, widest)),
        ),
        help("In percentage points, against the same case with that one value made typical. They need not add up."),
      );
    });
  }

  return { node, wait, show };
}

function describe(schema, { name, value, usual, other, change }, widest) {
  const shown = (one) => words.valueWithUnit(schema, name, one);
  const bar = element("i", { className: change > 0 ? "raises" : "lowers" });
  bar.style.width = `${(50 * Math.abs(change)) / widest}%`;
  const verb = change > 0 ? "Raises it from" : change < 0 ? "Lowers it from" : "Leaves it at";
  const against =
    other === null
      ? `The data say too little of such a case with the typical value, ${shown(usual)}`
      : `${verb} ${format.percent(other)} with the typical value, ${shown(usual)}`;
  return element(
    "li",
    {},
    box("", strong(isolated(words.label(schema, name))), " ", isolated(shown(value))),
    box("change", format.points(change)),
    box("bar", bar),
    help(value === usual ? "This is the typical value" : against),
  );
}
