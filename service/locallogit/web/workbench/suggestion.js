// Which kind of model suits some predictors.

import * as format from "../shared/format.js";

const MOST_SMOOTHED = 3;
const MOST_FOR_LOCAL = 6;
const MANY_LEVELS = 12;
const MANY_GAPS = 0.02;
const FEW_ROWS = 150;

export const looksBinary = (column) =>
  column.level_count === 2 || (column.type === "number" && column.max - column.min === 1);

const isContinuous = (column) => !column.levels && !looksBinary(column);

/** Gives [kind, reason]. `isShaped` says that the formula has its own transforms or interactions. */
export function suggestKind({ rows }, predictors, isShaped) {
  const numbers = predictors.filter(isContinuous);
  const gappy = predictors.find(({ missing }) => missing > MANY_GAPS * rows);
  const crowded = predictors.find(({ level_count }) => level_count > MANY_LEVELS && level_count < rows / 2);
  if (isShaped) return ["global", "the formula gives the shapes itself"];
  if (gappy) return ["additive", `${gappy.name} has ${format.counted(gappy.missing, "gap")}, and it keeps those rows`];
  if (crowded) return ["additive", `${crowded.name} has ${format.counted(crowded.level_count, "level")}`];
  if (rows < FEW_ROWS) return ["global", `${format.counted(rows, "row")} are few for learning a curve`];
  if (numbers.length > MOST_SMOOTHED || predictors.length > MOST_FOR_LOCAL)
    return ["additive", `there are ${predictors.length} predictors`];
  if (!numbers.length) return ["global", "no predictor is a number along which the risk could bend"];
  return ["local", `the risk may bend along ${format.listed(numbers.map(({ name }) => name))}`];
}
