// The requests behind a part of the page, as commands for a POSIX shell.

import { urlOf } from "./api.js";
import { element, fill } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(request, needsKey) {
  const url = urlOf(request);
  const parts = [`curl -sS ${quoted(url.href)}`];
  if (needsKey) parts.push('-H "Authorization: Bearer $LOCALLOGIT_API_KEY"');
  // curl reads a comma or a semicolon in a file's name as its own syntax, unless the name is in double quotes.
  if (request.file) parts.push(`-F ${quoted(`file=@"${request.file.name.replace(/["\\]/g, "\\$&")}"`)}`);
  if (request.body) parts.push("-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(request.body))}`);
  if (url.pathname.endsWith(".svg")) parts.push(`-o ${url.pathname.split("/").at(-1)}`);
  return parts.join(" \\\n  ");
}

/** Gives the function that shows the commands for some requests, or hides the box when given none. */
export function curlBox(container, api, subject) {
  const code = element("pre");
  const status = element("span", { role: "status", className: "help" });
  const button = element(
    "button",
    { type: "button", ariaLabel: `Copy curl for ${subject}`, onclick: copy },
    "Copy curl",
  );
  const details = element("details", {}, element("summary", {}, "Show the request"), code);
  fill(container, details, element("div", { className: "copy" }, status, button));
  container.className = "curl";

  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      status.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that is served over plain HTTP from another machine.
      details.open = true;
      getSelection().selectAllChildren(code);
      status.textContent = "Selected: now copy it";
    }
  }

  function show(...requests) {
    code.textContent = requests.map((request) => command(request, api.hasKey)).join("\n\n");
    status.textContent = "";
    container.hidden = !requests.length;
  }

  show();
  return show;
}
