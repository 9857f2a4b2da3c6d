// Builds elements. Strings only ever become text nodes, so nothing in a user's data can become markup.

export const byId = (id) => document.getElementById(id);

/** Replaces the children, leaving out any that a condition made false. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
  return parent;
}

export const element = (tag, properties, ...children) =>
  fill(Object.assign(document.createElement(tag), properties), ...children);

export const paragraph = (className, ...children) => element("p", { className }, ...children);

/** Keeps a user's right-to-left text from reordering the words around it. */
export const isolated = (text) => element("bdi", {}, String(text));

export const option = (value, label = value) => new Option(label, value);

export const options = (values) => values.map((value) => option(value));

/** Offers stored datasets or models by their ids, and hides the select's field while there are none. */
export function offerStored(select, items, label) {
  const choices = items.map((item) => option(item.id, label(item)));
  fill(select, option("", "Choose…"), choices);
  byId(`${select.id}-field`).hidden = !items.length;
}

export const warningItems = (notices) => notices.map(({ detail }) => element("li", {}, detail));

export const warningList = (notices) => element("ul", { className: "warnings" }, warningItems(notices));

/** The first cell of each row names it. */
export function table(className, headings, rows) {
  const heading = (text) => element("th", { scope: "col" }, text);
  const cell = (text) => element("td", {}, text);
  const row = ([name, ...cells]) => element("tr", {}, element("th", { scope: "row" }, name), cells.map(cell));
  const head = element("tr", {}, headings.map(heading));
  return element("table", { className }, element("thead", {}, head), element("tbody", {}, rows.map(row)));
}

/** A frame that scrolls a wide table, by keyboard too, so that the page need not. */
export const scrolling = (ariaLabel, content) =>
  element("div", { className: "scrolls", role: "region", ariaLabel, tabIndex: 0 }, content);
