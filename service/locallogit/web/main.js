// Shows the view that the address names. A view is a function of the address and of a signal that aborts on leaving.

import { calculatorView } from "./calculator/calculator.js";
import { Activity } from "./shared/activity.js";
import { anchor, byId, fill, paragraph } from "./shared/dom.js";
import * as place from "./shared/place.js";
import { datasetView } from "./workbench/dataset.js";
import { libraryView } from "./workbench/library.js";
import { modelView } from "./workbench/model.js";
import { watchJobs } from "./workbench/tray.js";

const stage = byId("view");
const opening = new Activity();
let visit = new AbortController();

function viewOf(address) {
  if (address.has("model")) return address.has("view") ? modelView : calculatorView;
  return address.has("dataset") ? datasetView : libraryView;
}

function wayOut(view, address, problem) {
  if (problem.code !== "forbidden" || view === calculatorView)
    return view !== libraryView && anchor("#", "", "See all models and datasets");
  const back = address.has("model") && anchor(place.link({ model: address.get("model") }), "", "Open the calculator");
  return paragraph("", "The workbench needs an analyst’s key. A predict key opens a model’s calculator. ", back);
}

async function open(signal) {
  const address = place.address();
  const view = viewOf(address);
  const wasInTabs = document.activeElement.matches(".tabs a");
  visit.abort();
  visit = new AbortController();
  stage.inert = true; // the view before must not pass for this one
  try {
    fill(stage, await view(address, visit.signal));
  } catch (error) {
    if (signal.aborted) return;
    document.title = "locallogit";
    fill(stage, wayOut(view, address, error));
    throw error;
  } finally {
    if (!signal.aborted) stage.inert = false;
  }
  const heading = stage.querySelector("h1");
  document.title = `${heading.textContent} · locallogit`;
  document.body.dataset.view = view === calculatorView ? "calculator" : "workbench";
  ((wasInTabs && stage.querySelector(".tabs [aria-current]")) || heading).focus({ preventScroll: true });
  place.restoreScroll();
  if (view !== calculatorView) watchJobs();
}

fill(byId("opening"), opening.node);
window.onhashchange = () => opening.run(open);
opening.run(open);
