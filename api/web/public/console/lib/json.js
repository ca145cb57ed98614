/**
 * Keeps integers that are too long for a number to the digit, so that editing a user's or a
 * schedule's other fields does not round the ids in its `data`.
 * @param {string} text
 */
export function parseExactly(text) {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, context) =>
    context && JSON.rawJSON && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value, null, 2);
}
