// The one place where someone else's HTML is rendered. The frame's sandbox forbids script, forms and
// pop-ups, and its own content policy lets it fetch nothing, so a tracking pixel stays silent too.

import { h } from "../lib/dom.js";

const TALLEST_PX = 640;

/** @param {string} html */
export function mailFrame(html) {
  const element = h("iframe.mail-frame", { sandbox: "allow-same-origin", src: "console/frame.html", title: "The mail’s HTML part", onload: draw });

  function draw() {
    const inner = /** @type {typeof window | null} */ (element.contentWindow);
    // Until the frame has loaded there is nothing to fill, and its `load` event comes back here.
    if (!inner?.location.pathname.endsWith("frame.html") || inner.document.readyState !== "complete") return;
    // The frame's own parser, since the console's policy would strip the mail's inline styles.
    const mail = new inner.DOMParser().parseFromString(html, "text/html");
    // A content policy does not cover hints such as preconnect.
    for (const hint of mail.querySelectorAll("link, meta, base")) hint.remove();
    // An element's `name` could shadow a member of the document, such as `documentElement`.
    for (const named of mail.querySelectorAll("[name]")) named.removeAttribute("name");
    for (const link of mail.querySelectorAll("a, area")) {
      // The sandbox opens no windows, so the link shows its address and leads nowhere.
      link.setAttribute("target", "_blank");
      link.setAttribute("title", link.getAttribute("href") ?? "");
    }
    const root = mail.documentElement;
    inner.document.documentElement.replaceWith(root);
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
