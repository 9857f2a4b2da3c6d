// Builds elements. Strings only ever become text nodes, so nothing in a user's data can become markup.

export const byId = (id) => document.getElementById(id);

/** Replaces the children, leaving out any that a condition made false. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

export const element = (tag, properties, ...children) =>
  fill(Object.assign(document.createElement(tag), properties), ...children);

export const box = (className, ...children) => element("div", { className }, ...children);

export const paragraph = (className, ...children) => element("p", { className }, ...children);

export const help = (...children) => paragraph("help", ...children);

export const strong = (...children) => element("strong", {}, ...children);

export const code = (text) => element("code", {}, text);

export const anchor = (href, className, ...children) => element("a", { href, className }, ...children);

/** Keeps a user's right-to-left text from reordering the words around it. */
export const isolated = (text) => element("bdi", {}, String(text));

/** With no `onclick`, it submits its form. */
export const button = (label, onclick, className = "") =>
  element("button", { type: onclick ? "button" : "submit", onclick, className }, label);

export const actions = (...buttons) => box("actions", buttons);

export const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);

/** `tone` is note, caution or fault. */
export const message = (tone, ...children) => box(`message ${tone}`, children);

export const card = (heading, ...children) =>
  element("section", { className: "card", ariaLabel: heading }, element("h2", {}, heading), children);

export const details = (summary, ...children) =>
  element("details", {}, element("summary", {}, summary), box("stack", children));

/** The top of a view. `trail` leads to it, and `buttons` act on it. */
export const banner = ({ trail, title, about, buttons = [] }) =>
  element(
    "header",
    { className: "banner" },
    box(
      "",
      trail && paragraph("trail", trail),
      element("h1", { tabIndex: -1 }, title),
      about && paragraph("about", about),
    ),
    actions(buttons),
  );

/** Pairs of a term and what is said of it. A pair with nothing to say is left out. */
export function facts(className, pairs) {
  const fact = ([term, value]) => value && box("", element("dt", {}, term), element("dd", {}, value));
  return element("dl", { className }, pairs.map(fact));
}

/** The first cell of each row names it. Where room is short, each row folds, and its cells carry their headings. */
export function table(ariaLabel, headings, rows, className = "numbers") {
  const heading = (text) => element("th", { scope: "col" }, text);
  const cell = (content, index) => {
    const node = element("td", {}, content);
    node.dataset.heading = headings[index + 1];
    return node;
  };
  const row = ([name, ...cells]) => element("tr", {}, element("th", { scope: "row" }, name), cells.map(cell));
  const parts = [element("thead", {}, element("tr", {}, headings.map(heading))), element("tbody", {}, rows.map(row))];
  return box("table", element("table", { className, ariaLabel }, parts));
}
