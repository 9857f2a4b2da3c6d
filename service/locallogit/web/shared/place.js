// Where the user is, and what they had done there, so that Back and a reload return to it.

export const address = () => new URLSearchParams(location.hash.slice(1));

export const link = (parameters) => `#${new URLSearchParams(parameters)}`;

export const go = (parameters) => location.assign(link(parameters));

/** For leaving a place that no longer exists. */
export const replace = (parameters) => location.replace(link(parameters));

export const refresh = () => window.dispatchEvent(new Event("hashchange"));

/** With this entry of the browser's history. */
export const note = (facts, url) => history.replaceState({ ...history.state, ...facts }, "", url);

/** For as long as the tab lives. */
export const keep = (key, value) => sessionStorage.setItem(`${location.pathname} ${key}`, JSON.stringify(value));

export const kept = (key) => JSON.parse(sessionStorage.getItem(`${location.pathname} ${key}`));

/** Gives the controls, which are named by their keys, the values that they last had. */
export function remember(key, controls) {
  const values = kept(key) ?? {};
  for (const [name, control] of Object.entries(controls)) {
    const isOffered = !control.options || [...control.options].some(({ value }) => value === values[name]);
    if (name in values && isOffered) control.value = values[name];
    control.addEventListener("input", () => keep(key, { ...kept(key), [name]: control.value }));
  }
}

/** The page is held open, because its pictures have yet to arrive. */
export function restoreScroll() {
  const top = history.state?.top ?? 0;
  document.body.style.minHeight = top ? `${top + innerHeight}px` : "";
  scrollTo({ top });
}

history.scrollRestoration = "manual"; // the browser would try before the view is there
window.onscrollend = () => note({ top: scrollY });
