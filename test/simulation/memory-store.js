// A store in memory, quick enough for 100,000 runs. It passes the same contract suite as the real ones.
import { createViews, SealboxError } from "sealbox";

const { tree, meter } = createViews();
const EMPTY_SUMMARY = {
  state: "empty",
  label: "",
  counts: tree.counts(),
  spend: meter.total(),
  pending: 0,
  notifications: 0,
};

/** The only kinds of row that the SQL stores purge. */
const PURGED = ["input", "checkpoint", "call", "result", "value", "secret"];

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const order = (a, b) =>
  a.at - b.at || a.seq - b.seq || compare(a.session, b.session) || compare(a.key, b.key);
const deathsOf = ({ due, owner, temporary }) => due.deaths + (owner && !temporary && due.at !== null ? 1 : 0);
const turnOf = ({ due }) => due.at - (due.priority ?? 0) * 60_000;
/** From when a worker may take a session that has a due time. */
const takenAt = (stored, { names, versions = {}, scope = stored.ref.scope, maxDeaths = Infinity }) => {
  const { at, needs } = stored.due;
  const newer = Object.entries(stored.due.versions ?? {}).some(([key, version]) => version > versions[key]);
  if (newer || scope !== stored.ref.scope || deathsOf(stored) > maxDeaths) return Infinity;
  const known = needs.filter((name) => names.includes(name)).length;
  if (known === needs.length) return stored.inLine ? -Infinity : at;
  return known > 0 ? at + 2000 : Infinity;
};
const idOf = (...parts) => JSON.stringify(parts);
const summaryRowOf = ({ ref, id, log, owner, temporary, summary }) => ({
  session: ref.session,
  seq: log.length,
  created_at: 0,
  updated_at: 0,
  owned: owner?.open === true,
  held: owner?.open === true && !temporary,
  log_id: `${id}`,
  summary: summary ? JSON.parse(summary) : EMPTY_SUMMARY,
});
const statusOf = (state, held) =>
  (held
    ? { released: "waiting", completed: "idle", failed: "idle", cancelled: "idle", empty: "idle" }
    : { released: "waiting", running: "died", waiting: "died" })[state] ?? state;

const ENDED = ["completed", "failed", "cancelled"];
function standingOf(stored, now) {
  const { held, summary } = summaryRowOf(stored);
  const [{ state }, { at, needs }] = [summary, stored.due];
  if (state === "empty" || ENDED.includes(state)) return undefined;
  if (at !== null) return at > now ? "waiting" : held ? "working" : "due";
  if (held && state === "running" && needs.length === 0) return "working";
  return state === "interrupted" || statusOf(state, held) === "died" ? "parked" : "waiting";
}

/** Gives a function that opens one more connection to the same new, empty store. */
export function memory() {
  const [sessions, records, watchers] = [new Map(), new Map(), new Set()];
  let created = 0;
  const inScope = (scope) => [...sessions.values()].filter(({ ref }) => ref.scope === scope);
  const summaries = (scope, { session, status, search = "", order, after, limit }) => {
    const all = inScope(scope).map(summaryRowOf);
    if (order === "newest") all.reverse();
    const from = all.findIndex((row) => row.session === after) + 1;
    if (after !== undefined && from === 0) return [];
    const wanted = ({ session: name, summary, held }) =>
      (session ?? name) === name &&
      (status === undefined || statusOf(summary.state, held) === status) &&
      (search === "" || `${name}\n${summary.label}`.toLowerCase().includes(search.toLowerCase()));
    return all.slice(from).filter(wanted).slice(0, limit);
  };
  const spent = [];
  const schedules = new Map();
  const scheduleOf = (row) => {
    const last = sessions.get(idOf(row.scope, row.lastSession));
    return { ...row, data: JSON.parse(row.data), lastState: last ? summaryRowOf(last).summary.state : null };
  };
  const [limiters, workers, connections] = [new Map(), new Map(), []];
  const changed = () => queueMicrotask(() => watchers.forEach((wake) => void wake()));
  const put = (scope, rows, ifAbsent) => {
    for (const row of rows) {
      const id = idOf(scope, row.session, row.kind, row.key);
      if (row.data === undefined) records.delete(id);
      else if (!(ifAbsent && records.has(id)))
        records.set(id, { scope, row: { ...row, data: JSON.stringify(row.data) } });
    }
    changed();
  };
  const remove = ({ scope, session }, doomed) => {
    for (const [id, each] of records)
      if (each.scope === scope && each.row.session === session && doomed(each.row)) records.delete(id);
  };
  const find = (scope, { prefix = "", after, limit, ...same }) => {
    const wanted = Object.entries(same).filter(([, value]) => value !== undefined);
    const found = [];
    for (const { scope: its, row } of records.values()) {
      if (
        its !== scope ||
        wanted.some(([name, value]) =>
          Array.isArray(value) ? !value.includes(row[name]) : row[name] !== value,
        )
      )
        continue;
      if (row.key.startsWith(prefix) && (!after || order(row, after) > 0)) found.push(row);
    }
    return found
      .sort(order)
      .slice(0, limit)
      .map((row) => ({ ...row, data: JSON.parse(row.data) }));
  };
  const add = (ref) => {
    const due = { at: null, needs: [], deaths: 0 };
    const stored = { ref, id: ++created, files: new Map(), generation: 0, log: [], due };
    sessions.set(idOf(ref.scope, ref.session), stored);
    return stored;
  };
  const contentsOf = ({ ref: { scope, session }, log }) => ({
    events: log.map((text) => JSON.parse(text)),
    rows: find(scope, { session }),
    scopeRules: find(scope, { session: "", kind: ["rule", "note"] }),
  });
  const spendBy = (scope, { groupBy, since = -Infinity, until = Infinity, session, under }) => {
    const groups = new Map();
    for (const row of spent) {
      if (row.scope !== scope || row.at < since || row.at >= until) continue;
      if ((session ?? row.session) !== row.session || (under && !row.path.includes(`\n${under}\n`))) continue;
      const names = Object.fromEntries(groupBy.map((name) => [name, row[name]]));
      const group = groups.get(idOf(names)) ?? { ...names, spend: {} };
      groups.set(idOf(names), group);
      for (const [field, amount] of Object.entries(row.spend))
        group.spend[field] = Math.round(((group.spend[field] ?? 0) + amount) * 1e9) / 1e9;
    }
    return [...groups.values()];
  };

  return () => {
    const connection = { open: true };
    const self = `${connections.push(connection) - 1}`;
    const whileOpen =
      (work) =>
      async (...args) => {
        if (!connection.open) throw new SealboxError("closed", "The store is closed.");
        return work(...args);
      };
    const leaseOf = (stored) => {
      const { ref, generation, log } = stored;
      let commits = 0;
      const fence = () => {
        if (stored.generation !== generation || !stored.owner)
          throw new SealboxError("session_lost", "Another process has taken over.");
      };
      return {
        ref,
        generation,
        seq: log.length,
        due: stored.due,
        commit: whileOpen(({ number, events, purge, rows, spend = [], due, summary }) => {
          fence();
          if (number <= commits) return;
          if (events.some(({ seq }, i) => seq !== log.length + i + 1))
            throw new SealboxError("store_failed", "A seq is out of place.");
          if (rows.some(({ kind, state }) => state === "scratch" && !PURGED.includes(kind)))
            throw new SealboxError("store_failed", "A scratch row is of a kind that is not purged.");
          commits = number;
          if (events.length > 0) stored.lastEventAt = Date.now();
          for (const envelope of events) log.push(JSON.stringify(envelope));
          if (purge.length) remove(ref, ({ agent, state }) => state === "scratch" && purge.includes(agent));
          stored.due = due ?? stored.due;
          if (summary) stored.summary = JSON.stringify(summary);
          for (const row of spend) spent.push({ ...ref, ...row });
          put(ref.scope, rows);
        }),
        release: whileOpen((at = stored.due.at) => {
          if (stored.generation === generation)
            Object.assign(stored, { owner: undefined, due: { ...stored.due, at } });
          changed();
        }),
        delete: whileOpen(() => {
          fence();
          stored.owner = undefined;
          sessions.delete(idOf(ref.scope, ref.session));
          remove(ref, () => true);
          changed();
        }),
      };
    };
    const take = (stored, temporary, placed) => {
      const due = { ...stored.due, deaths: deathsOf(stored) };
      return leaseOf(
        Object.assign(stored, {
          owner: connection,
          temporary,
          placed,
          inLine: false,
          generation: stored.generation + 1,
          due,
        }),
      );
    };
    const create = (ref, { events, rows, due, summary }) => {
      if (sessions.has(idOf(ref.scope, ref.session))) return false;
      const log = events.map((envelope) => JSON.stringify(envelope));
      // A new session is due at once, whatever a worker's clock says.
      Object.assign(add(ref), { log, due, summary: JSON.stringify(summary), inLine: true });
      put(ref.scope, rows);
      return true;
    };
    return {
      schedules: {
        find: whileOpen((scope, { name, after = "", limit }) =>
          [...schedules.values()]
            .filter((row) => row.scope === scope && (name ?? row.name) === row.name && row.name > after)
            .sort((a, b) => compare(a.name, b.name))
            .slice(0, limit)
            .map(scheduleOf),
        ),
        takeDue: whileOpen(({ now, scope, limit, until }) => {
          const timed = [...schedules.values()]
            .filter((row) => (scope ?? row.scope) === row.scope && row.dueAt !== null)
            .sort((a, b) => a.dueAt - b.dueAt);
          const due = timed.filter(({ dueAt }) => dueAt <= now).slice(0, limit);
          for (const row of due) row.dueAt = until;
          return { rows: due.map(scheduleOf), nextAt: timed[0]?.dueAt };
        }),
        change: whileOpen(({ was, start, ...row }) => {
          const id = idOf(row.scope, row.name);
          if ((schedules.get(id)?.version ?? "") !== was) return false;
          schedules.set(id, { ...row, data: JSON.stringify(row.data) });
          if (start) create({ scope: row.scope, session: row.lastSession }, start);
          changed();
          return true;
        }),
        delete: whileOpen(({ scope, name }) => schedules.delete(idOf(scope, name))),
      },
      claim: whileOpen((ref, { create, temporary }) => {
        const id = idOf(ref.scope, ref.session);
        if (!sessions.has(id) && !create) throw new SealboxError("not_found", "There is no such session.");
        const stored = sessions.get(id) ?? add(ref);
        if (stored.owner?.open) return stored.temporary ? "temporary" : "owned";
        return take(stored, temporary);
      }),
      create: whileOpen(create),
      claimDue: whileOpen(({ now, limit = 1, after = "", maxPerScope = Infinity, ...query }) => {
        const waiting = () =>
          [...sessions.values()].filter((stored) => !stored.owner?.open && stored.due.at !== null);
        const hasRoom = ({ ref }) =>
          inScope(ref.scope).filter(({ owner, placed }) => owner?.open && placed).length < maxPerScope;
        const leases = [];
        while (leases.length < limit) {
          const due = waiting().filter((stored) => takenAt(stored, query) <= now && hasRoom(stored));
          const lastTries = due.filter((stored) => deathsOf(stored) >= 2);
          const [next] = (lastTries.length > 0 ? lastTries : due).sort(
            (a, b) =>
              (a.ref.scope <= after) - (b.ref.scope <= after) ||
              compare(a.ref.scope, b.ref.scope) ||
              turnOf(a) - turnOf(b),
          );
          if (!next) break;
          const contents = next.log.length <= 64 && !next.owner ? contentsOf(next) : undefined;
          leases.push({ ...take(next, false, maxPerScope < Infinity), contents });
          after = next.ref.scope;
          if (lastTries.length > 0) break;
        }
        const times = waiting().flatMap((stored) => [
          stored.owner || stored.inLine ? Infinity : stored.due.at,
          takenAt(stored, query),
        ]);
        const nextAt = Math.min(...times.filter((at) => at > now));
        return { leases, after, nextAt: nextAt < Infinity ? nextAt : undefined };
      }),
      sessions: whileOpen((scope, name) =>
        [...sessions.values()]
          .filter(({ ref }) => ref.scope === scope && (name ?? ref.session) === ref.session)
          .map(({ ref, log, owner }) => ({
            session: ref.session,
            seq: log.length,
            created_at: 0,
            updated_at: 0,
            owned: owner?.open === true,
          })),
      ),
      summaries: whileOpen(summaries),
      totals: whileOpen((scope, now) => {
        const rows = summaries(scope, {});
        const sum = (field) => rows.reduce((total, { summary }) => total + summary[field], 0);
        return {
          sessions: rows.length,
          pending: sum("pending"),
          notifications: sum("notifications"),
          version: JSON.stringify(rows.map(({ log_id, seq, owned }) => [log_id, seq, owned])),
          expiring: rows.filter(({ summary }) => summary.expires_at <= now).map(({ session }) => session),
        };
      }),
      attach: whileOpen(({ scope, session }, file) => {
        const stored = sessions.get(idOf(scope, session));
        if (!stored) throw new SealboxError("not_found", "There is no such session.");
        stored.files.set(file.attachment.id, structuredClone(file));
      }),
      attachments: whileOpen((scope, { session, prefix, limit }) =>
        inScope(scope)
          .filter(({ ref }) => (session ?? ref.session) === ref.session)
          .flatMap(({ ref, files }) =>
            Array.from(files.values(), ({ attachment }) => ({ session: ref.session, attachment })),
          )
          .filter(({ attachment }) => attachment.id.startsWith(prefix))
          .sort((a, b) => compare(a.attachment.id, b.attachment.id))
          .slice(0, limit),
      ),
      attachmentBytes: whileOpen(({ scope, session }, id) =>
        sessions.get(idOf(scope, session))?.files.get(id)?.bytes.slice(),
      ),
      orphans: whileOpen(() =>
        [...sessions.values()]
          .filter(
            ({ ref, owner }) =>
              !owner?.open &&
              find(ref.scope, { session: ref.session, kind: "agent" }).some(
                ({ state }) => state === "live" || state === "interrupted",
              ),
          )
          .map(({ ref }) => ref),
      ),
      unfinished: whileOpen(({ scope, after, limit }) =>
        [...sessions.values()]
          .filter(({ id, ref }) => id > after && (scope ?? ref.scope) === ref.scope)
          .filter(
            ({ ref }) =>
              find(ref.scope, { session: ref.session, kind: "agent", state: ["live", "interrupted"] })
                .length > 0,
          )
          .slice(0, limit)
          .map(({ id, ref }) => ({ position: id, ...ref })),
      ),
      events: whileOpen(({ scope, session }, after, limit, containing = "") =>
        (sessions.get(idOf(scope, session))?.log ?? [])
          .slice(after)
          .filter((text) => text.includes(containing))
          .slice(0, limit)
          .map((text) => JSON.parse(text)),
      ),
      find: whileOpen(find),
      spend: whileOpen(spendBy),
      spentOnDays: whileOpen((scope, from, to) =>
        spent
          .filter((row) => row.scope === scope && row.day >= from && row.day < to)
          .reduce((sum, { spend }) => sum + Math.round(spend.usd * 1e9), 0),
      ),
      stats: whileOpen(({ scope, now = Date.now() } = {}) => {
        const scopes = new Map();
        for (const stored of scope === undefined ? sessions.values() : inScope(scope)) {
          const stands = standingOf(stored, now);
          if (!stands) continue;
          const none = { ...stored.ref, due: 0, working: 0, waiting: 0, parked: 0, oldest_due_ms: 0 };
          const { session: _, ...counts } = scopes.get(stored.ref.scope) ?? none;
          counts[stands]++;
          if (stands === "due") counts.oldest_due_ms = Math.max(counts.oldest_due_ms, now - stored.due.at);
          scopes.set(counts.scope, counts);
        }
        const serves = (worker) =>
          worker.connection.open && (worker.scope ?? scope) === (scope ?? worker.scope);
        return {
          workers: [...workers.values()].filter(serves).length,
          scopes: [...scopes.values()].sort((a, b) => compare(a.scope, b.scope)),
        };
      }),
      addWorker: whileOpen((id, scope) => void workers.set(id, { connection, scope })),
      removeWorker: whileOpen((id) => void workers.delete(id)),
      deleteEnded: whileOpen(({ scope, olderThanMs, limit }) => {
        const ended = [...(scope === undefined ? sessions.values() : inScope(scope))]
          .filter((stored) => {
            const { state, pending, notifications } = summaryRowOf(stored).summary;
            const { ref, owner, due, lastEventAt = 0 } = stored;
            const quiet = !owner && due.at === null && pending <= notifications;
            const posted = find(ref.scope, { session: ref.session, kind: "command", state: "posted" });
            return (
              ENDED.includes(state) && quiet && posted.length === 0 && lastEventAt <= Date.now() - olderThanMs
            );
          })
          .slice(0, limit);
        for (const { ref } of ended) {
          sessions.delete(idOf(ref.scope, ref.session));
          remove(ref, () => true);
        }
        changed();
        return ended.length;
      }),
      erase: whileOpen((scope, session) => {
        const isGone = (name) => (session ?? name) === name && !sessions.has(idOf(scope, name));
        const rows = [...records].filter(([, each]) => each.scope === scope && isGone(each.row.session));
        for (const [id] of rows) records.delete(id);
        const named = spent.filter((row) => row.scope === scope && isGone(row.session));
        for (const row of named)
          Object.assign(row, { session: "", agent: "", label: "", path: "", tags: "{}", mail: "" });
        return rows.length + named.length > 0;
      }),
      changeLimiter: whileOpen(({ scope, name }, change) => {
        const owners = { self, isAlive: (owner) => connections[owner]?.open === true };
        const decided = change(JSON.parse(limiters.get(idOf(scope, name)) ?? "[]"), owners);
        if (decided.shares) limiters.set(idOf(scope, name), JSON.stringify(decided.shares));
        if (decided.wakes) changed();
        return decided;
      }),
      write: whileOpen((scope, rows, options) => put(scope, rows, options?.ifAbsent)),
      watch(_ref, _topic, wake) {
        watchers.add(wake);
        return () => watchers.delete(wake);
      },
      async close() {
        connection.open = false;
        changed();
      },
    };
  };
}
