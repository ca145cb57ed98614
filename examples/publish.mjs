#!/usr/bin/env node
// Publishes a notification and prints its id. Needs only Node.js 20 or later.
//
//   NOROSHI_URL=http://127.0.0.1:8080 NOROSHI_KEY=… NOROSHI_SECRET=… ./publish.mjs

const TRIES = 6;

/**
 * @param {{ url: string, key: string, secret: string }} server
 * @param {Record<string, unknown>} notification
 * @returns {Promise<string>} the notification's id
 */
async function publish({ url, key, secret }, notification) {
  const endpoint = new URL(`${url.replace(/\/$/, "")}/v1/notifications`);
  const headers = {
    Authorization: `Basic ${btoa(`${key}:${secret}`)}`,
    "Content-Type": "application/json",
    // The same for every try, so the server acts on only one of them.
    "Idempotency-Key": crypto.randomUUID(),
  };
  const body = JSON.stringify(notification);
  let failure = "";
  let wait = 0;
  for (let attempt = 0; attempt < TRIES; attempt++) {
    await new Promise((resolve) => setTimeout(resolve, wait * 1000));
    wait = 2 ** attempt * (0.5 + Math.random() / 2);
    try {
      const response = await fetch(endpoint, { method: "POST", headers, body, signal: AbortSignal.timeout(10_000) });
      if (response.ok) return (await response.json()).id;
      failure = `Noroshi answered ${response.status}: ${await response.text()}`;
      if (response.status < 500 && ![408, 429].includes(response.status)) break;
      wait = Math.max(wait, Number(response.headers.get("Retry-After")) || 0);
    } catch (error) {
      failure = `No answer from ${url}: ${(error instanceof Error && error.cause) || error}`;
    }
  }
  throw new Error(failure);
}

const { NOROSHI_URL: url, NOROSHI_KEY: key, NOROSHI_SECRET: secret } = process.env;
try {
  if (!url || !key || !secret) throw new Error("Set NOROSHI_URL, NOROSHI_KEY and NOROSHI_SECRET");
  const notification = { to: { id: "alice" }, title: "Build finished", body: "Sent with JavaScript" };
  console.log(await publish({ url, key, secret }, notification));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
