// What the example uses of Node.js beyond the globals that a browser has too.
declare const process: { env: Record<string, string | undefined>; exitCode?: number };
