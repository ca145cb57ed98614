// Stand-ins for a preview, since printing a value that is missing is an error.

export const SAMPLE_USER = { id: "sample", name: "Alice", email: "alice@example.com", phone: "+15005550006", timezone: "UTC" };

/**
 * A value for each member of `root` that a template's source names: its own name, or a list to loop over.
 * @param {string} source
 * @param {string} root
 */
export function guessValues(source, root) {
  /** @type {Api.Json | undefined} */
  let all;
  const mention = new RegExp(`(\\bin +)?(?<![\\w.])${root.replace(".", "\\.")}((?:\\.[\\p{L}\\d_]+)+)`, "gu");
  for (const [, looped, members = ""] of source.matchAll(mention)) {
    const keys = members.slice(1).split(".");
    const last = keys.pop() ?? "";
    // Without a prototype, a member may have any name.
    let holder = (all ??= Object.create(null));
    for (const key of keys) holder = holder[key] = holder[key] && Object.getPrototypeOf(holder[key]) === null ? holder[key] : Object.create(null);
    holder[last] ??= looped ? [{ title: "A title", body: "A body" }] : `[${last}]`;
  }
  return all;
}
