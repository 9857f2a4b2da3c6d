// The requests behind a part of the page, as commands for a POSIX shell.

import { hasKey, urlOf } from "../shared/api.js";
import { copyButton } from "../shared/controls.js";
import { box, details, element } from "../shared/dom.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** A refusal gives an exit code, and is never saved in place of the file that was asked for. */
function command(request) {
  const url = urlOf(request);
  const saved = request.saveAs ?? (url.pathname.endsWith(".svg") && url.pathname.split("/").at(-1));
  const parts = [`curl -sS ${saved ? "--fail" : "--fail-with-body"} ${quoted(url.href)}`];
  if (hasKey()) parts.push('-H "Authorization: Bearer $LOCALLOGIT_API_KEY"');
  if (request.headers?.Accept) parts.push(`-H 'Accept: ${request.headers.Accept}'`);
  // curl reads a comma or a semicolon in a file's name as its own syntax, unless the name is in double quotes.
  if (request.file) parts.push(`-F ${quoted(`file=@"${request.file.name.replace(/["\\]/g, "\\$&")}"`)}`);
  if (request.body) parts.push("-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(request.body))}`);
  if (saved) parts.push(`-o ${quoted(saved)}`);
  return parts.join(" \\\n  ");
}

/** `show(...requests)` replaces the commands, and hides the box when given none. */
export function curlBox(subject, ...requests) {
  const text = element("pre");
  const copy = copyButton("Copy curl", () => text.textContent, "quiet small");
  const node = box("curl", details("Show the request", text), copy);
  copy.firstChild.ariaLabel = `Copy curl for ${subject}`;

  function show(...requests) {
    text.textContent = requests.map(command).join(" &&\n");
    node.hidden = !requests.length;
  }

  show(...requests);
  return { node, show };
}
