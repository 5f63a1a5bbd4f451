// All that the page shows follows from this state, which is kept in the URL.

/** Stands for no function, file or time. */
export const NONE = -1;

const DEFAULTS = {
  tab: "summary",
  metric: "",
  /** Of two runs: "old" or "new" alone, or else their difference. */
  run: "",
  /** The selected range, and the part of the timeline that is shown. */
  from: NONE,
  to: NONE,
  left: NONE,
  right: NONE,
  process: 0,
  thread: 0,
  zone: 0,
  idle: false,
  search: "",
  bottomUp: false,
  /** The function at the flame graph's root, and the functions from there to the widest box. */
  focus: NONE,
  zoom: "",
  selected: NONE,
  file: NONE,
  line: 0,
  row: NONE,
  sort: "",
  timeline: "",
  theme: "",
};

/** @typedef {typeof DEFAULTS} State */
/** @typedef {Partial<State>} Change */

/** @param {string} hash @returns {State} */
export function parseState(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([name, usual]) => {
    const text = given.get(name);
    if (text === null || typeof usual === "string") return [name, text ?? usual];
    if (typeof usual === "boolean") return [name, text === "true"];
    return [name, /^\d{1,16}$/.test(text) ? Number(text) : usual];
  });
  return Object.fromEntries(entries);
}

/** @param {State} state */
export function formatState(state) {
  const entries = Object.entries(state)
    .filter(([name, value]) => value !== DEFAULTS[/** @type {keyof State} */ (name)])
    .map(([name, value]) => [name, `${value}`]);
  return `#${new URLSearchParams(entries)}`;
}

/** Clears what means nothing after the change. @param {State} state @param {Change} change */
export function changeState(state, change) {
  const changes = (/** @type {keyof State} */ name) =>
    name in change && change[name] !== state[name];
  if (changes("run")) {
    const { tab, metric, bottomUp, search, idle, timeline, theme } = state;
    return { ...DEFAULTS, tab, metric, bottomUp, search, idle, timeline, theme, ...change };
  }
  return {
    ...state,
    ...(changes("tab") && { sort: "", row: NONE }),
    ...((changes("focus") || changes("bottomUp") || changes("metric")) && { zoom: "" }),
    ...(changes("selected") && { file: NONE, line: 0 }),
    ...change,
  };
}
