// The one place where someone else's HTML is rendered. The frame's sandbox forbids script, forms and
// pop-ups, and its own content policy lets it fetch nothing, so a tracking pixel stays silent too.

import { h } from "../lib/dom.js";

const TALLEST_PX = 640;

/** @param {string} html */
export function mailFrame(html) {
  const element = h("iframe.mail-frame", { sandbox: "allow-same-origin", src: "console/frame.html", title: "The mail’s HTML part", onload: draw });

  function draw() {
    const inner = /** @type {typeof window | null} */ (element.contentWindow);
    if (!inner?.location.pathname.endsWith("frame.html")) return;
    // The frame's own parser, since the console's policy would strip the mail's inline styles.
    const mail = new inner.DOMParser().parseFromString(html, "text/html");
    // A content policy does not cover hints such as preconnect.
    for (const hint of mail.querySelectorAll("link, meta, base")) hint.remove();
    for (const link of mail.querySelectorAll("a, area")) {
      // The sandbox opens no windows, so the link shows its address and leads nowhere.
      link.setAttribute("target", "_blank");
      link.setAttribute("title", link.getAttribute("href") ?? "");
    }
    // Through the prototype, since an element's `name` can shadow a document's members.
    const root = /** @type {HTMLElement} */ (Reflect.get(Document.prototype, "documentElement", mail));
    Document.prototype.replaceChildren.call(inner.document, root);
    element.style.height = `${Math.min(root.offsetHeight + 2, TALLEST_PX)}px`;
  }

  return {
    element,
    /** @param {string} next */
    show(next) {
      html = next;
      draw();
    },
  };
}
