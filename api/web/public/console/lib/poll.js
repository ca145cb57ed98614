/**
 * Repeats a step until it answers `false` or the page is left. A hidden tab asks for nothing, and a
 * step that fails is tried again, since a server that restarts should not end a live view.
 * @param {AbortSignal} signal
 * @param {number} everyMs
 * @param {() => Promise<boolean | void>} step
 */
export async function poll(signal, everyMs, step) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, everyMs));
    if (signal.aborted) return;
    if (!document.hidden && (await step().catch(() => true)) === false) return;
  }
}

/**
 * Shows a value now, and again whenever it has changed. It answers with the first.
 * @template T
 * @param {AbortSignal} signal
 * @param {number} everyMs
 * @param {() => Promise<T>} load
 * @param {(value: T) => boolean | void} show Answers `false` once nothing more can change.
 */
export async function watch(signal, everyMs, load, show) {
  const first = await load();
  let shown = JSON.stringify(first);
  if (show(first) === false) return first;
  poll(signal, everyMs, async () => {
    const value = await load();
    if (signal.aborted || JSON.stringify(value) === shown) return;
    shown = JSON.stringify(value);
    return show(value);
  });
  return first;
}
