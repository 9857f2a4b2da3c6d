// Edits a formula's text, so that ticking a predictor keeps whatever was typed. Only the service interprets it.

const TOKEN = /`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\d.]+[eE]\+\d+|[\p{L}\p{N}._]+|./gsu;
const RESERVED = /^(if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA)$/;
const ESCAPES = { "\\": "\\\\", "`": "\\`", "\n": "\\n", "\t": "\\t", "\r": "\\r" };

const tokens = (text) => text.match(TOKEN) ?? [];

const backticked = (name) => `\`${name.replace(/[\\`\n\t\r]/g, (character) => ESCAPES[character])}\``;

export const termFor = (name) => (/^\p{L}[\p{L}\d._]*$/u.test(name) && !RESERVED.test(name) ? name : backticked(name));

export const isColumn = (text, name) => text === termFor(name) || text === backticked(name);

/** Splits at an operator, except within parentheses or quotes. */
function splitAt(operator, text) {
  const parts = [""];
  let depth = 0;
  for (const token of tokens(text)) {
    depth += (token === "(") - (token === ")");
    if (token === operator && depth === 0) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim());
}

export function parse(text) {
  const [outcome, ...rest] = splitAt("~", text);
  return { outcome, terms: splitAt("+", rest.join(" ~ ")).filter(Boolean) };
}

export const write = ({ outcome, terms }) => `${outcome} ~ ${terms.join(" + ")}`;

/** Gives a test of whether some terms may use a column. */
export function mentions(terms) {
  const words = new Set(terms.flatMap(tokens));
  return (name) => words.has(".") || words.has(termFor(name)) || words.has(backticked(name));
}

/** The columns that `. - a - b` takes away, as they are written. Null if the terms have no dot. */
export function besideDot(terms) {
  const dotted = terms.map((term) => splitAt("-", term)).find(([first]) => first === ".");
  return dotted ? dotted.slice(1) : null;
}

/** The terms with a column put in or taken out, by way of the dot if there is one. */
export function withColumn(terms, name, isWanted) {
  const others = terms.filter((term) => !isColumn(term, name));
  const away = besideDot(terms)?.filter((term) => !isColumn(term, name));
  if (!away) return isWanted ? [...others, termFor(name)] : others;
  const dot = [".", ...away, ...(isWanted ? [] : [termFor(name)])].join(" - ");
  return others.map((term) => (besideDot([term]) ? dot : term));
}
