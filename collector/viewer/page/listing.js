// What the views that are one table share.

import { remember } from "./arrays.js";
import { el, emptyState, fill } from "./dom.js";
import { matcher } from "./session.js";
import { NONE } from "./state.js";
import { Table, textColumn } from "./table.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {{function: number, source: number, line: number, caller?: number}} Site */

/**
 * @template R
 * @typedef {object} Listing
 * @property {import("./table.js").Column<R>[]} columns
 * @property {R[]} rows
 * @property {string} [order] how they are sorted already
 * @property {string} [note] for the toolbar
 */

/**
 * @template R
 * @param {Session} session @param {string} label
 * @param {(selection: Selection) => Listing<R>} list
 * @param {import("./table.js").Behaviour<R> & {needs?: string}} [behaviour] `needs` names a metric
 * @returns {import("./session.js").View}
 */
export function listingView(session, label, list, behaviour = {}) {
  const table = new Table(session, label, behaviour);
  const [note, lack] = [el("span"), el("div")];
  const listed = remember((/** @type {[Selection, boolean]} */ ...[selection]) => list(selection));
  const found = remember(
    (/** @type {Listing<R>} */ { columns, rows }, /** @type {string} */ search) => {
      const texts = columns.filter(({ className }) => !className?.includes("figure"));
      const matches = matcher(search);
      return search
        ? rows.filter((row) => texts.some(({ value }) => matches(`${value(row)}`)))
        : rows;
    },
  );
  return {
    element: el("div", "column", lack, table.element),
    note,
    focus: () => table.element.focus(),
    update() {
      const { selection, state, profile } = session;
      const whyNot = behaviour.needs && selection.costs(profile.metric(behaviour.needs)).whyNot;
      fill(lack, whyNot && emptyState(`${behaviour.needs} was not measured`, `${whyNot}.`));
      table.element.hidden = note.hidden = Boolean(whyNot);
      if (whyNot) return;
      const listing = listed(selection, state.idle);
      const caveats = behaviour.needs ? session.caveats(profile.metric(behaviour.needs)) : [];
      fill(note, ...caveats.map((text) => el("span", "warning", `(${text}) `)), listing.note);
      note.title = note.textContent ?? "";
      table.set(listing.columns, found(listing, state.search), listing.order);
    },
  };
}

/** The graph of a site's callers. @param {Site} site @param {string} metric @returns {import("./state.js").Change} */
export function callersOf(site, metric) {
  const focus = site.function || NONE;
  return { tab: "flame", metric, focus, selected: focus, bottomUp: true, search: "" };
}

/**
 * @template {Site} R
 * @param {Session} session @param {(row: R) => string} metricOf what its links show
 * @returns {import("./table.js").Column<R>}
 */
export function siteColumn(session, metricOf) {
  const { profile } = session;
  const parts = (/** @type {Site} */ site) => [
    site.function ? profile.functions[site.function].short : "",
    profile.placeName(site.source, site.line),
    site.caller ? `< ${profile.functions[site.caller].short}` : "",
  ];
  return textColumn(
    "Call site",
    4,
    (row) => parts(row).join(" ").trim(),
    (row) => {
      const [[name, place, caller], metric] = [parts(row), metricOf(row)];
      const source = { tab: "source", metric, file: row.source, line: row.line, search: "" };
      return el(
        "span",
        "site",
        name && session.link("", callersOf(row, metric), name),
        place && session.link("place", source, place),
        el("span", "dim", caller),
      );
    },
  );
}
