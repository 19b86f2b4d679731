import { spawn } from "node:child_process";

const SYSTEM = ["/usr", "/bin", "/lib", "/lib64"];

/**
 * Runs the Node script `inside` under bubblewrap: loopback alone, no variable but those of `env`, and nothing
 * writable but `folder`. It can also read the paths in `readable`. Whatever it starts ends with it.
 */
export function isolated(inside, args, { folder, cwd, env, readable, stdio }) {
  const wall = [
    ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--clearenv"],
    ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
    [...SYSTEM, process.execPath, ...readable].map((each) => ["--ro-bind-try", each, each]),
    ["--ro-bind", inside, "/opt/inside.mjs"],
    ["--bind", folder, folder, "--chdir", cwd],
    Object.entries(env).map(([name, value]) => (value === undefined ? [] : ["--setenv", name, value])),
  ].flat(2);
  return spawn("bwrap", [...wall, process.execPath, "/opt/inside.mjs", ...args], {
    env: { PATH: process.env.PATH },
    stdio,
  });
}
