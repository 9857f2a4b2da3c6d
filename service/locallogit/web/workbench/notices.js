// The service's warnings, with a button for each remedy.

import { actions, box, button, message, paragraph } from "../shared/dom.js";
import { inPlainWords } from "../shared/words.js";

export function notices(warnings, onRemedy) {
  function notice({ detail, hint, remedies = [] }) {
    const choices = onRemedy
      ? remedies.map(({ label, options }) => button(label, () => onRemedy(options), "small"))
      : [];
    const text = choices.length && hint ? detail.slice(0, -hint.length) : inPlainWords(detail);
    return message("caution", paragraph("", text), actions(choices));
  }
  return box("stack notices", warnings.map(notice));
}
