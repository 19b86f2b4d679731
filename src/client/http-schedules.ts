import type { HttpTransport } from "./http-transport.ts";
import { identityOf } from "./named.ts";
import { spawnBodyOf } from "./spawn-body.ts";
import type { ClientSchedules, ScheduleSpec } from "./types.ts";

export function httpSchedules(http: HttpTransport): ClientSchedules {
  const post = <T>(name: string, action: string): Promise<T> =>
    http.call("POST", ["schedules", name, action], { body: {} });
  return {
    async put(name: string, { agent, timeZone, catchUp, ...options }: ScheduleSpec) {
      const { name: known, ...identity } = await identityOf(agent, options.input);
      const body = {
        ...spawnBodyOf(options),
        ...identity,
        agent: known,
        time_zone: timeZone,
        catch_up: catchUp,
      };
      return http.call("POST", ["schedules", name], { body, what: "The schedule's input or options" });
    },
    list: (query) => http.call("GET", ["schedules"], { query: { ...query } }),
    get: (name) => http.call("GET", ["schedules", name]),
    runs: (name) => http.call("GET", ["schedules", name, "runs"]),
    pause: (name) => post(name, "pause"),
    resume: (name) => post(name, "resume"),
    run: async (name) => (await post<{ session: string }>(name, "run")).session,
    delete: async (name) => (await http.call<{ deleted: boolean }>("DELETE", ["schedules", name])).deleted,
  };
}
