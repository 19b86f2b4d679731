// A bundler rewrites each `require` that it recognises, and cannot take in a native binary. It leaves this one alone.
const { createRequire } = process.getBuiltinModule("node:module");

/**
 * The files from which packages are looked for: this module and, in a CommonJS bundle, the bundle.
 * The working directory is not among them, since it may be someone else's project.
 */
function ownFiles(): string[] {
  const files: (string | undefined)[] = [];
  try {
    // In a `try`, esbuild does not warn that a CommonJS bundle has no `import.meta`.
    files.push(import.meta.url);
    files.push(__filename);
  } catch {
    // An ES module has no `__filename`.
  }
  return files.filter((file) => file !== undefined);
}

/** The main file of an installed package, or `undefined` if there is none. */
export function findInstalled(name: string): string | undefined {
  for (const file of ownFiles()) {
    try {
      return createRequire(file).resolve(name);
    } catch {
      // It is not installed above this file.
    }
  }
  return undefined;
}

export function loadFile(file: string): unknown {
  return createRequire(file)(file);
}
