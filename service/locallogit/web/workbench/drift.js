// Whether the cases that a model scores still look like those that it was trained on.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { field, fieldRow, option, select } from "../shared/controls.js";
import { badge, box, card, facts, fill, help, isolated, paragraph, table } from "../shared/dom.js";
import * as format from "../shared/format.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { curlBox } from "./curl.js";
import { notices } from "./notices.js";
import { picture } from "./picture.js";

export function driftTab({ model }, leaving) {
  const activity = new Activity(leaving);
  const days = select(
    option(1, "Today"),
    [7, 30, 90, 365].map((count) => option(count, `The last ${count} days`)),
  );
  const content = box("stack");
  const plot = picture(model, "drift", leaving);
  const curl = curlBox("the drift");

  function show() {
    const request = { path: api.modelPath(model.id, "/monitor"), query: { days: days.value } };
    fill(content);
    plot.clear();
    curl.show(request);
    activity.run(async (signal) => {
      const answer = await api.json(request, signal);
      fill(content, describe(model, answer));
      if (answer.columns.some(({ psi }) => psi !== null))
        plot.draw(request.query, "Each predictor among the cases scored, and in training");
    }, "Counting…");
  }

  days.value = 7;
  place.remember(`drift ${model.id}`, { days });
  days.onchange = show;
  show();
  const about = help(
    "Counts every case that this model was asked about, whether in the calculator, in a file or by a program. What-ifs are left out.",
  );
  return card(
    "Do new cases look like the training rows?",
    about,
    fieldRow(field("Period", days)),
    activity.node,
    content,
    plot.node,
    curl.node,
  );
}

function describe(
  model,
  { predictions, statuses, flags, mean_probability, training_mean_probability, columns, warnings },
) {
  if (!predictions) return [paragraph("verdict", "No case was scored in this period."), notices(warnings)];
  const drifted = columns.filter((column) => column.drifted).map(({ name }) => words.label(model, name));
  const row = ({ name, psi, drifted }) => [
    isolated(words.label(model, name)),
    format.fixed(psi, 2),
    drifted ? badge("drifted", "caution") : "no clear drift",
  ];
  return [
    columns.length > 0 &&
      paragraph(
        "verdict",
        drifted.length
          ? `${format.listed(drifted)} ${drifted.length > 1 ? "have" : "has"} drifted.`
          : "No predictor has clearly drifted.",
      ),
    facts("tiles", [
      ["Cases", [format.count(predictions), help(`${format.count(predictions - (statuses.ok ?? 0))} got no risk`)]],
      [
        "Mean risk",
        [format.percent(mean_probability), help(`In training: ${format.percent(training_mean_probability)}`)],
      ],
      [
        "Outside the data",
        [format.count(flags.extrapolated ?? 0), help("Cases with a value beyond the training range")],
      ],
    ]),
    notices(warnings),
    columns.length > 0 &&
      table("Drift", ["Predictor", "Stability index", "Verdict"], columns.map(row), "numbers narrow"),
    help(
      "A predictor has drifted if its population stability index is at least 0.1, and more than chance would give with so few cases.",
    ),
  ];
}
