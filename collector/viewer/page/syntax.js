// Colours a line of C or a language like it. It sees one line, so it only guesses at long comments.

import { el } from "./dom.js";

const KEYWORDS = `auto break case catch class const constexpr continue default defer delete do else enum
  extern fn for func goto if impl inline let loop match mut namespace new pub return sizeof static
  struct switch template throw try typedef typename union unsafe using var volatile while`;

/** Each is a class of the style sheet. */
const TOKENS = {
  comment: /(?<=^\s*)\*(?: .*|\/|$)|\/\/.*|\/\*.*?(?:\*\/|$)/,
  literal: /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*/,
  keyword: new RegExp(`^#\\s*\\w+|\\b(?:${KEYWORDS.split(/\s+/).join("|")})\\b`),
};
const TOKEN = new RegExp(
  Object.values(TOKENS)
    .map(({ source }) => `(${source})`)
    .join("|"),
);
const LONGEST_LINE = 1000;

/** @param {string} line */
export function highlight(line) {
  const classes = ["", ...Object.keys(TOKENS)];
  // Splitting gives the text before each token, and then each of its groups.
  const parts = line.length > LONGEST_LINE ? [line] : line.split(TOKEN);
  const spans = parts.map((text, i) => text && el("span", classes[i % classes.length], text));
  return el("span", "", ...spans);
}
