// What the inbox holds. It does no I/O.
//
// The list is the newest stretch of the server's inbox, without gaps. Pages from HTTP give its
// extent and frames keep it current. A page may be older than frames that came while it was on its
// way, so those are applied again on top of it.

/** @import { Item, Page } from "../../inbox.js" */

export const PAGE_SIZE = 50;
/** How far new arrivals may lengthen the list before its oldest go back behind "Show older". */
const GROWTH = 200;

export class Inbox {
  /** @type {Map<string, Item>} */
  #listed = new Map();
  /**
   * Unread ids that may be older than the list, with their collapse keys where known.
   * @type {Map<string, string | undefined>}
   */
  #unread = new Map();
  /** @type {(() => void)[] | undefined} */
  #meanwhile;
  #capacity = GROWTH;
  /**
   * The oldest id in the list's stretch, which is the cursor for more. `null` if there is no more.
   * @type {string | null}
   */
  horizon = null;

  /** Newest first: ids sort by time. */
  get items() {
    return [...this.#listed.values()].sort((a, b) => (a.id < b.id ? 1 : -1));
  }

  get unreadCount() {
    const older = [...this.#unread.keys()].filter((id) => this.#isOlder(id));
    return older.length + [...this.#listed.values()].filter((item) => !item.read).length;
  }

  /**
   * True if it is new to the list.
   * @param {Item} item
   */
  add(item) {
    const isNew = !this.#listed.has(item.id);
    this.#apply(() => {
      if (this.#listed.has(item.id) || !this.#collapse(item)) return;
      this.#unread.set(item.id, item.collapse_key);
      if (!this.#isOlder(item.id)) this.#listed.set(item.id, item);
      if (this.#listed.size > this.#capacity) this.#shorten();
    });
    return isNew && this.#listed.has(item.id);
  }

  /** @param {string} id */
  read(id) {
    this.#apply(() => {
      this.#unread.delete(id);
      const item = this.#listed.get(id);
      if (item) item.read = true;
    });
  }

  /** @param {string} newest */
  readThrough(newest) {
    for (const id of new Set([...this.#listed.keys(), ...this.#unread.keys()])) {
      if (id <= newest) this.read(id);
    }
  }

  /** @param {string} id */
  recall(id) {
    this.#apply(() => this.#remove(id));
  }

  /** @param {string[]} unread */
  synced(unread) {
    this.#apply(() => (this.#unread = new Map(unread.map((id) => [id, this.#unread.get(id)]))));
  }

  /**
   * Takes the first page in place of the list, or an older one below it. One at a time.
   * Gives what it brought that is unread and newer than all that was listed.
   * @param {"first" | "older"} which
   * @param {Promise<Page>} coming
   */
  async take(which, coming) {
    const meanwhile = (this.#meanwhile = /** @type {(() => void)[]} */ ([]));
    const horizon = this.horizon;
    const page = await coming.finally(() => (this.#meanwhile = undefined));
    // The list was shortened meanwhile, and this page would leave a gap.
    if (which === "older" && horizon !== this.horizon) return [];
    const newest = this.items[0]?.id ?? "";
    // The server erases what is sensitive once it is delivered, maybe before anyone has read it.
    if (which === "first") this.#listed = new Map([...this.#listed].filter(([, item]) => item.sensitive));
    for (const item of page.items) this.#listed.set(item.id, item);
    this.horizon = page.next;
    this.#capacity = this.#listed.size + GROWTH;
    for (const change of meanwhile) change();
    return this.items.filter(({ id, read }) => id > newest && !read);
  }

  /** @param {() => void} change */
  #apply(change) {
    change();
    this.#meanwhile?.push(change);
  }

  /** @param {string} id */
  #isOlder(id) {
    return this.horizon !== null && id < this.horizon && !this.#listed.has(id);
  }

  /** @param {string} id */
  #remove(id) {
    this.#listed.delete(id);
    this.#unread.delete(id);
  }

  /**
   * Removes what it replaces. False if it has been replaced itself.
   * @param {Item} item
   */
  #collapse({ id, collapse_key: key }) {
    if (key === undefined) return true;
    const rivals = [
      ...[...this.#listed.values()].filter((other) => other.collapse_key === key).map((other) => other.id),
      ...[...this.#unread].filter(([, other]) => other === key).map(([other]) => other),
    ];
    rivals.filter((rival) => rival < id).forEach((rival) => this.#remove(rival));
    return rivals.every((rival) => rival <= id);
  }

  #shorten() {
    const [last, ...dropped] = this.items.slice(this.#capacity - PAGE_SIZE);
    this.horizon = last?.id ?? this.horizon;
    for (const { id } of dropped) this.#listed.delete(id);
  }
}
