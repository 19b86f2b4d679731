const USED = ["zod/mini", "rxjs/internal/Observable", "devalue"];

async function millis(load) {
  const start = performance.now();
  await load();
  return performance.now() - start;
}

export const sealbox = () => millis(() => import("sealbox"));

/** The packages that the main entry loads, and no others. */
export const dependencies = () => millis(() => Promise.all(USED.map((name) => import(name))));
