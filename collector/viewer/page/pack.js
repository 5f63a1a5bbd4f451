// Reads the tables that pack.c writes. A column is decoded when it is first used.

const DIFFERENCES = 1;
const TEXT = 2;
const WIDE = 4;
const decoder = new TextDecoder();

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array} bytes @param {number} count @param {number} flags */
function decodeNumbers(bytes, count, flags) {
  const values = flags & WIDE ? new Float64Array(count) : new Int32Array(count);
  const carry = flags & DIFFERENCES ? 1 : 0;
  for (let i = 0, at = 0, last = 0; i < count; i++) {
    const first = bytes[at++];
    let size = (first & 127) >> 1;
    for (let byte = first, scale = 64; byte > 127; scale *= 128) {
      byte = bytes[at++];
      size += (byte & 127) * scale;
    }
    values[i] = last = last * carry + (first & 1 ? -size - 1 : size);
  }
  return values;
}

/** @param {Uint8Array} bytes */
function readTables(bytes) {
  let at = 0;
  const number = () => {
    let value = 0;
    for (let scale = 1, byte = 128; byte > 127; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    return value;
  };
  const take = (/** @type {number} */ size) => bytes.subarray(at, (at += size));
  const name = () => decoder.decode(take(bytes.indexOf(0, at) + 1 - at)).slice(0, -1);

  /** @type {Record<string, {length: number}>} */
  const tables = {};
  while (at < bytes.length) {
    const table = (tables[name()] = { length: number() });
    for (let left = number(); left > 0; left--) {
      const [column, flags, stored] = [name(), number(), take(number())];
      const get = () => {
        const value =
          flags & TEXT
            ? decoder.decode(stored).split("\0").slice(0, -1)
            : decodeNumbers(stored, table.length, flags);
        Object.defineProperty(table, column, { value });
        return value;
      };
      Object.defineProperty(table, column, { get, configurable: true, enumerable: true });
    }
  }
  return tables;
}

/** Takes the data out of an element of the page, if there is one. @param {string} id */
export async function unpack(id) {
  const element = document.getElementById(id);
  if (!element) return null;
  const packed = new Blob([fromBase64(element.textContent ?? "")]);
  element.remove();
  const stream = packed.stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return /** @type {import("./tables.js").Tables} */ (/** @type {unknown} */ (readTables(bytes)));
}

/**
 * A small table as objects.
 * @template {{length: number}} T
 * @param {T} table
 * @returns {import("./tables.js").Row<T>[]}
 */
export function rowsOf(table) {
  const columns = Object.entries(/** @type {Record<string, any>} */ (table)).filter(
    ([name]) => name !== "length",
  );
  return Array.from({ length: table.length }, (_, index) => {
    /** @type {any} */
    const row = { index };
    for (const [name, values] of columns) row[name] = values[index];
    return row;
  });
}
