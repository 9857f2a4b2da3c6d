// The risk along a predictor, under the model's window or a previewed one, and each curve of an additive model.

import { field, fieldRow, offer, option, select } from "../shared/controls.js";
import { box, card, help } from "../shared/dom.js";
import * as place from "../shared/place.js";
import * as words from "../shared/words.js";
import { curlBox } from "./curl.js";
import { isColumn } from "./formula.js";
import { widths } from "./naming.js";
import { picture, plotRequest } from "./picture.js";
import { termName } from "./summary.js";
import { can } from "./variants.js";
import { windowCard } from "./window.js";

const PANELS = 12;

export function curvesTab(subject, leaving) {
  const { model, schema } = subject;
  if (!schema.columns.length) return card("Curves", help("This model has no predictors."));
  const curve = effectCard(subject, leaving);
  const hasSliders = can(model, "windows") && Object.keys(model.smoothable).length > 0;
  const hasTerms = can(model, "terms") || model.terms?.length > 0;
  return [
    hasTerms && termsCard(model, leaving),
    hasSliders ? box("columns wide-first", curve.node, windowCard(subject, curve.preview, leaving)) : curve.node,
  ];
}

function effectCard({ model, schema }, leaving) {
  const named = (columns) => columns.map(({ name }) => option(name, words.label(model, name)));
  const [vary, by] = [select(named(schema.columns)), select(option("", "No groups"), named(schema.columns))];
  const plot = picture(model, "effect", leaving);
  const curl = curlBox("the curve");
  let bandwidth = null;

  function draw() {
    offer(by, option("", "No groups"), named(schema.columns.filter(({ name }) => name !== vary.value)));
    const query = {
      vary: vary.value,
      by: by.value,
      bandwidth:
        bandwidth &&
        Object.entries(bandwidth)
          .map((pair) => pair.join(":"))
          .join(","),
    };
    const previewed = bandwidth ? `. Preview of ${widths(model, bandwidth)}` : "";
    plot.draw(query, `${words.risk(model)} along ${words.label(model, vary.value)}, with its interval${previewed}`);
    curl.show(plotRequest(model, "effect.svg", query));
  }

  function preview(next) {
    bandwidth = next;
    draw();
  }

  const smoothed = schema.columns.find(({ name }) => model.smooth?.some((term) => isColumn(term, name)));
  vary.value = (smoothed ?? schema.columns.find(({ levels, values }) => !levels && !values) ?? schema.columns[0]).name;
  place.remember(`curve ${model.id}`, { vary, by });
  vary.onchange = by.onchange = draw;
  draw();
  const axes = schema.columns.length > 1 && fieldRow(field("Along", vary), field("A curve for each", by));
  return { node: card("The risk along one predictor", axes, plot.node, curl.node), preview };
}

function termsCard(model, leaving) {
  const terms = (model.terms ?? []).map(({ term }) => term);
  const first = terms.length > PANELS || !terms.length ? `The ${PANELS} most important` : "All of them";
  const shown = select(
    option("", first),
    terms.map((term) => option(term, termName(model, term))),
  );
  const plot = picture(model, "terms", leaving);
  const draw = () => plot.draw({ term: shown.value }, `What ${shown.value || "each term"} adds to the log-odds`);
  place.remember(`terms ${model.id}`, { shown });
  shown.onchange = draw;
  draw();
  return card("Each term’s curve", fieldRow(field("Terms", shown)), plot.node);
}
