// Scoring a file, which comes back with its own columns and the risks beside them.

import { Activity } from "../shared/activity.js";
import * as api from "../shared/api.js";
import { chooseFile, save } from "../shared/controls.js";
import { actions, box, button, card, fill, help, isolated, message, paragraph, strong } from "../shared/dom.js";
import * as format from "../shared/format.js";
import { inPlainWords } from "../shared/words.js";
import { curlBox } from "./curl.js";
import { readingOptions, withRemedy } from "./reading.js";

const CELL = /("(?:[^"]|"")*"|[^,\n]*)(,|\n)/gy; // as the service writes CSV

export function scoringCard({ model, schema }, leaving) {
  const activity = new Activity(leaving, (remedy) => score(last.file, withRemedy(last.options, remedy)));
  const content = box("stack");
  const curl = curlBox("the scoring");
  let last = null;

  async function score(file, options) {
    last = { file, options };
    const saveAs = `${file.name.replace(/\.[^.]*$/, "")}-risks.csv`;
    const query = { ...options, keep: "*", invalid_rows: "mark" };
    const request = { path: api.modelPath(model.id, "/predict"), query, headers: { Accept: "text/csv" }, file, saveAs };
    const reading = () => readingOptions(options, (changed) => score(file, changed));
    fill(content);
    curl.show();
    async function work(signal) {
      const risks = await api.blob(request, signal);
      const download = button(`Download ${saveAs}`, () => save(risks, saveAs), "primary");
      fill(content, describe(file, await tally(risks)), actions(download), reading());
      curl.show(request);
    }
    const problem = await activity.run(work, `Scoring ${file.name}…`, "Stopped.");
    if (problem?.status === 422) fill(content, reading());
  }

  const needed = schema.columns.map(({ name }) => name);
  return card(
    "Score a file",
    help(
      needed.length > 0 && ["It needs the columns ", isolated(format.listed(needed)), ". "],
      "It comes back as CSV with all of its own columns, and each row’s risk and interval. It is not stored.",
    ),
    actions(button("Choose a file to score", async () => score(await chooseFile(), {}))),
    activity.node,
    content,
    curl.node,
  );
}

/** The records of a CSV file, read a piece at a time. */
async function* records(blob) {
  const reader = blob.stream().pipeThrough(new TextDecoderStream()).getReader();
  let [rest, cells] = ["", []];
  for (let piece; !(piece = await reader.read()).done;) {
    const text = rest + piece.value;
    const found = [];
    let end = 0;
    for (const [whole, cell, after] of text.matchAll(CELL)) {
      if (cell.startsWith('"') && cell.split('"').length % 2 === 0) break; // it goes on in the next piece
      cells.push(cell.replace(/^"|"$/g, "").replaceAll('""', '"'));
      if (after === "\n") found.push(cells.splice(0));
      end += whole.length;
    }
    rest = text.slice(end);
    yield* found;
  }
}

async function tally(risks) {
  const counts = { rows: 0, unanswered: 0, flagged: 0, warnings: "" };
  let names = null;
  for await (const cells of records(risks)) {
    const cell = (name) => cells[names.lastIndexOf(name)];
    if (names) {
      counts.rows++;
      counts.unanswered += cell("status") !== "ok";
      counts.flagged += cell("status") === "ok" && cell("flags") !== "";
      counts.warnings ||= cell("warnings") ?? "";
    }
    names ??= cells;
  }
  return counts;
}

function describe(file, { rows, unanswered, flagged, warnings }) {
  const doubts = [
    unanswered > 0 && `No risk for ${format.counted(unanswered, "row")}: the columns “status” and “causes” say why.`,
    flagged > 0 && `A reason for doubt in ${format.counted(flagged, "row")}: see the column “flags”.`,
    inPlainWords(warnings.replace(/ \[\w+\]/g, "")),
  ].filter(Boolean);
  return [
    paragraph(
      "",
      strong(`${format.count(rows - unanswered)} of ${format.counted(rows, "row")}`),
      " of ",
      isolated(file.name),
      " got a risk.",
    ),
    doubts.length > 0 &&
      message(
        "caution",
        doubts.map((text) => paragraph("", text)),
      ),
  ];
}
