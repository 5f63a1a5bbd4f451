// Figures, spelled as `prof report` spells them.

/** @param {number} value @param {number} step @param {string[]} names */
function scaled(value, step, names) {
  if (Math.abs(value) < step) return `${Math.round(value)} ${names[0]}`;
  let unit = 0;
  for (; unit < names.length - 1 && Math.abs(value) >= step - 0.5; unit++) value /= step;
  const size = Math.abs(value);
  return `${value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0)} ${names[unit]}`;
}

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

/** @param {number} value */
export const count = (value) => grouping.format(value);

/** A counter's level, which may be a tiny fraction. @param {number} value */
export const level = (value) =>
  Number.isSafeInteger(value) ? count(value) : `${Number(value.toPrecision(6))}`;

/** From the text that C gives a double. @param {string} text */
export const parseLevel = (text) => Number(text.replace("inf", "Infinity"));

/** @param {number} value */
export const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);

/** @param {number} ns */
export const time = (ns) => (ns ? scaled(ns, 1000, ["ns", "us", "ms", "s"]) : "0 s");

/** Goes before a unit, and then before each of its figures. */
export const ESTIMATED = "≈";

/** @param {string} unit @param {number} value @param {string} [sign] */
export function figure(unit, value, sign = "") {
  const format = unit.endsWith("bytes") ? bytes : unit === "time" ? time : count;
  return (unit.startsWith(ESTIMATED) ? ESTIMATED : "") + sign + format(value);
}

/** @param {string} unit @param {number} value */
export const signed = (unit, value) =>
  value ? figure(unit, Math.abs(value), value > 0 ? "+" : "−") : "±0";

/** @param {number} value @param {string} one @param {string} [many] */
export const counted = (value, one, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} part @param {number} whole */
export function share(part, whole) {
  if (!whole || !part) return "";
  const percent = (100 * part) / whole;
  if (part > 0 && percent < 0.1) return "<0.1%";
  if (part < whole && percent > 99.9) return ">99.9%";
  return `${percent.toFixed(part === whole ? 0 : 1)}%`;
}

/** @param {number} before @param {number} after */
export function growth(before, after) {
  if (before === after) return "";
  if (!before || !after) return before ? "gone" : "new";
  if (after >= 10 * before) return `×${count(Math.round(after / before))}`;
  return (after > before ? "+" : "−") + share(Math.abs(after - before), before);
}

/** A moment, with the digits that tell it from one `step` later. @param {number} ns @param {number} step @param {number} [latest] of those that share its unit */
export function moment(ns, step, latest = ns) {
  const [size, unit] = latest >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  const digits = Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(ns / size).toFixed(Math.max(digits, 0))} ${unit}`;
}

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
