import { describe, expect, onTestFinished, test } from "vitest";
import { versionKey } from "../../src/store/versions.ts";
import { code, gate } from "../support/harness.ts";
import { claimOne } from "../support/stored.ts";

const ref = { scope: "x", session: "s" };
const OWN = { create: true, temporary: false };
const event = (seq, status = "n") => ({ seq, at: seq, message: { kind: "progress", agent_id: "a", status } });
const row = (key, fields) => ({
  session: "s",
  kind: "k",
  key,
  state: "",
  agent: "",
  at: 0,
  seq: 0,
  data: { key },
  ...fields,
});
const commit = (number, events, rows = [], purge = []) => ({ number, events, rows, purge });

/** What every `Store` must do. `backend()` gives a function that connects to one new, empty store. */
export function storeContract(backend) {
  const two = () => {
    const connect = backend();
    const stores = [connect(), connect()];
    onTestFinished(() => Promise.all(stores.map((store) => store.close())));
    return stores;
  };

  describe("the store contract", () => {
    test("commits of many sessions at once keep their own events, whatever separators those hold", async () => {
      const [a, b] = two();
      const refs = ["one", "empty", "two", "three"].map((session) => ({ ...ref, session }));
      const logs = [1, 0, 70, 3].map((length, n) =>
        Array.from({ length }, (_, i) => event(i + 1, `${n} \n \x1e \r`)),
      );
      const leases = await Promise.all(refs.map((each) => a.claim(each, OWN)));
      const json = (events) => events.slice(0, 2).map((each) => JSON.stringify(each));
      await Promise.all(
        leases.map((lease, n) => lease.commit({ ...commit(1, logs[n]), json: json(logs[n]) })),
      );
      expect(await Promise.all(refs.map((each) => b.events(each, 0, 99)))).toEqual(logs);
    });

    test("what is committed reads back whole and in order from another connection", async () => {
      const [a, b] = two();
      const lease = await a.claim(ref, OWN);
      const odd = "nul \0, lone \ud800, ' \" \\ 🙂";
      await lease.commit(commit(1, [event(1, odd), event(2), event(3)], [row("r", { data: odd, at: 1.5 })]));
      expect(await b.events(ref, 0, 2)).toEqual([event(1, odd), event(2)]);
      expect(await b.events(ref, 2, 9)).toEqual([event(3)]);
      expect(await b.find("x", { kind: "k" })).toEqual([row("r", { data: odd, at: 1.5 })]);
      expect(await b.sessions("x")).toMatchObject([{ session: "s", seq: 3, owned: true }]);
    });

    test("a session has one owner, and an earlier one is fenced", async () => {
      const [a, b] = two();
      await expect(a.claim(ref, { create: false, temporary: true })).rejects.toEqual(code("not_found"));
      const first = await a.claim(ref, OWN);
      expect([await a.claim(ref, OWN), await b.claim(ref, OWN)]).toEqual(["owned", "owned"]);
      await first.commit(commit(1, [event(1)]));
      await first.release();
      const second = await b.claim(ref, { create: false, temporary: true });
      expect([second.generation, second.seq, await a.claim(ref, OWN)]).toEqual([
        first.generation + 1,
        1,
        "temporary",
      ]);
      await expect(first.commit(commit(2, [event(2)]))).rejects.toEqual(code("session_lost"));
      await expect(first.commit(commit(0, []))).rejects.toEqual(code("session_lost"));
      await second.commit(commit(0, []));
      await expect(first.delete()).rejects.toEqual(code("session_lost"));
      await first.release();
      expect(await a.sessions("x", "s")).toMatchObject([{ seq: 1, owned: true }]);
    });

    test("a last commit may be repeated, and its session is free once it is released", async () => {
      const [a, b] = two();
      const lease = await a.claim(ref, OWN);
      const last = { ...commit(1, [event(1)], [row("r")]), last: true };
      await lease.commit(last);
      await lease.commit(last);
      await lease.release();
      expect(await b.sessions("x")).toMatchObject([{ seq: 1, owned: false }]);
      expect((await b.claim(ref, OWN)).seq).toBe(1);
      await expect(lease.commit(commit(2, [event(2)]))).rejects.toEqual(code("session_lost"));
    });

    test("a last commit may be repeated after the next owner has come, and a replaced owner's is refused", async () => {
      const [a, b] = two();
      const first = await a.claim(ref, OWN);
      for (const [i, events] of [[event(1)], []].entries()) {
        const lease = i === 0 ? first : await a.claim(ref, OWN);
        const last = { ...commit(1, events, [row("r")]), last: true };
        await lease.commit(last);
        const next = await b.claim(ref, OWN);
        await lease.commit(last);
        await lease.release();
        if (next !== "owned") await next.release();
      }
      await (await b.claim(ref, OWN)).commit(commit(1, [event(2, "theirs")]));
      const late = { ...commit(2, [event(2, "ours")]), last: true };
      await expect(first.commit(late)).rejects.toEqual(code("session_lost"));
    });

    test("a query takes a list in place of a value", async () => {
      const [store] = two();
      const odd = "o'dd \0\x01\"\\,{}";
      const rows = ["a", "NULL", odd].map((name, at) => ({
        session: name,
        kind: name,
        key: name,
        state: name,
        agent: name,
        at,
        seq: 0,
        data: 1,
      }));
      await store.write("x", rows);
      const kind = rows.map((each) => each.kind);
      for (const field of ["session", "kind", "key", "state", "agent"]) {
        expect(await store.find("x", { kind, [field]: [odd, "none", "NULL"] })).toEqual(rows.slice(1));
        expect(await store.find("x", { kind, [field]: [odd, "a", "a"], limit: 2 })).toEqual([
          rows[0],
          rows[2],
        ]);
        expect(await store.find("x", { kind, [field]: [] })).toEqual([]);
      }
    });

    const leaveDue = async (store, session, due, scope = "x") => {
      const lease = await store.claim({ scope, session }, OWN);
      await lease.commit({ ...commit(1, []), due: { needs: [], deaths: 0, ...due } });
      await lease.commit(commit(2, []));
      await lease.release();
    };

    test("D6 a worker gets the due sessions whose agents it knows, longest due first, and then the next due time", async () => {
      const [a, b] = two();
      await leaveDue(a, "second", { at: 20.5, needs: ["a", "o'dd \0"] });
      await leaveDue(a, "first", { at: 10 });
      await leaveDue(a, "unknown", { at: 1, needs: ["a", "b"] });
      await leaveDue(a, "elsewhere", { at: 2 }, "y");
      await leaveDue(a, "waiting", { at: null });
      await leaveDue(a, "later", { at: 99 });
      await a.claim({ scope: "x", session: "new" }, OWN).then((lease) => lease.release());
      const query = { now: 50, names: ["a", "o'dd \0"], scope: "x" };
      expect([await claimOne(b, query), await claimOne(b, query), await claimOne(a, query)]).toMatchObject([
        { ref: { scope: "x", session: "first" } },
        { ref: { session: "second" }, due: { at: 20.5, needs: query.names, deaths: 0 } },
        { nextAt: 99 },
      ]);
      const elsewhere = await claimOne(a, { ...query, scope: undefined });
      expect(elsewhere.ref).toEqual({ scope: "y", session: "elsewhere" });
      await elsewhere.release(70);
      expect(await claimOne(b, { ...query, scope: undefined })).toEqual({ nextAt: 70 });
    });

    test("D6 a worker gets no session with a run of a higher version than it has", async () => {
      const [a, b] = two();
      const [key, other] = [versionKey("o'dd \0\"\ud800"), versionKey("child", "parent")];
      const versions = { [key]: 2 ** 53 - 1, [other]: 10 };
      await leaveDue(a, "s", { at: 1, versions });
      const claim = (own) => claimOne(b, { now: 50, names: [], versions: own });
      expect(await claim({ [key]: 2 ** 53 - 2 })).toEqual({ nextAt: undefined });
      expect(await claim({ ...versions, [other]: 9 })).toEqual({ nextAt: undefined });
      const lease = await claim({ [key]: 2 ** 53 - 1 });
      expect(lease.due.versions).toEqual(versions);
      await lease.commit({ ...commit(1, []), due: { at: 1, needs: [], deaths: 0 } });
      await lease.release();
      expect((await claim({ [key]: 1 })).ref.session).toBe("s");
    });

    test("D6 workers that claim at once each get another session", async () => {
      const stores = two();
      for (let i = 0; i < 8; i++) await leaveDue(stores[0], `s${i}`, { at: i });
      const claims = Array.from({ length: 12 }, (_, i) => claimOne(stores[i % 2], { now: 50, names: [] }));
      const taken = (await Promise.all(claims)).flatMap(({ ref }) => ref?.session ?? []);
      expect(taken.sort()).toEqual(["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"]);
    });

    const sessionsOf = ({ leases }) => leases.map(({ ref }) => `${ref.scope} ${ref.session}`).sort();

    test("D6 scopes take turns, also within one claim", async () => {
      const [a] = two();
      for (let i = 0; i < 6; i++) await leaveDue(a, `s${i}`, { at: i }, "busy");
      for (const scope of ["a", "quiet"]) await leaveDue(a, "s", { at: 40 }, scope);
      const first = await a.claimDue({ now: 50, names: [], limit: 2, after: "a" });
      const second = await a.claimDue({ now: 50, names: [], limit: 2, after: first.after });
      expect([first, second].map(sessionsOf)).toEqual([
        ["busy s0", "quiet s"],
        ["a s", "busy s1"],
      ]);
    });

    test("D6 a claim never says that no more are due while some are", async () => {
      const [a] = two();
      for (let i = 0; i < 5; i++) await leaveDue(a, `s${i}`, { at: i }, "busy");
      await leaveDue(a, "s", { at: 40 }, "quiet");
      let taken = 0;
      for (let more = true; more; ) {
        const claimed = await a.claimDue({ now: 50, names: [], limit: 4 });
        taken += claimed.leases.length;
        more = claimed.leases.length > 0 && claimed.more !== false;
      }
      expect(taken).toBe(6);
    });

    test("D6 priority is a head start of a minute a point", async () => {
      const [a] = two();
      await leaveDue(a, "plain", { at: 200_000 });
      await leaveDue(a, "urgent", { at: 250_000, priority: 1, needs: ["a"] });
      await leaveDue(a, "old", { at: 100_000 });
      await leaveDue(a, "low", { at: 150_000, priority: -1 });
      const order = [];
      for (let i = 0; i < 4; i++) order.push((await claimOne(a, { now: 300_000, names: ["a"] })).ref.session);
      expect(order).toEqual(["old", "urgent", "plain", "low"]);
    });

    test("D6 workers together hold no more than maxPerScope, and a place comes back with a release or a death", async () => {
      const [a, b] = two();
      for (let i = 0; i < 12; i++) await leaveDue(a, `s${i}`, { at: i });
      const claim = (store) => store.claimDue({ now: 50, names: [], limit: 2, maxPerScope: 3 });
      const claims = await Promise.all([a, b, a, b, a, b].map(claim));
      claims.push(await claim(a), await claim(b));
      const leases = claims.flatMap((each) => each.leases);
      expect(leases.length).toBe(3);
      await leaveDue(a, "s", { at: 49 }, "y");
      expect(sessionsOf(await claim(b))).toEqual(["y s"]);
      for (const lease of leases) await lease.release();
      const held = [...(await claim(a)).leases, ...(await claim(a)).leases].filter(
        ({ ref }) => ref.scope === "x",
      );
      expect(held.length).toBe(3);
      // It waits for someone when its owner dies, so no worker has a reason to take it.
      await held[0].commit({ ...commit(1, []), due: { at: null, needs: [], deaths: 0 } });
      await a.close();
      expect([(await claim(b)).leases.length, (await claim(b)).leases.length]).toEqual([2, 1]);
    });

    test("D6 a session of which a worker knows only some agents is left for two seconds to one that knows all", async () => {
      const [a] = two();
      await leaveDue(a, "s", { at: 10, needs: ["a", "b"] });
      expect(sessionsOf(await a.claimDue({ now: 2009, names: ["a"] }))).toEqual([]);
      expect(sessionsOf(await a.claimDue({ now: 9999, names: ["c"] }))).toEqual([]);
      expect(sessionsOf(await a.claimDue({ now: 2010, names: ["a"] }))).toEqual(["x s"]);
    });

    describe("after claims that all found one line", () => {
      const QUERY = { now: 100, names: ["a", "b"], limit: 2 };
      const create = (store, scope, session, due) =>
        store.create(
          { scope, session },
          { ...commit(1, [event(1)]), due: { at: 5, needs: ["a"], deaths: 0, ...due } },
        );
      const drained = async () => {
        const stores = two();
        for (let i = 10; i < 22; i++) await create(stores[0], "m", `${i}`, { at: i });
        for (let i = 0; i < 3; i++) expect((await stores[0].claimDue(QUERY)).leases.length).toBe(2);
        return stores;
      };

      test("the next takes what is left of it, and gives the next due time", async () => {
        const [a, b] = await drained();
        await leaveDue(b, "later", { at: 500 });
        const claimed = await a.claimDue({ ...QUERY, limit: 9 });
        expect([claimed.leases.map(({ ref }) => ref.session).join(), claimed.nextAt]).toEqual([
          "16,17,18,19,20,21",
          500,
        ]);
      });

      test.each([
        ["an earlier scope", (b) => create(b, "a", "new"), "a new"],
        ["a later scope", (b) => create(b, "z", "new"), "z new"],
        ...["a b", "b", "b a"].map((needs) => [
          `a run of ${needs}`,
          (b) => create(b, "m", "new", { needs: needs.split(" ") }),
          "m new",
        ]),
        ["a session that has become due", (b) => leaveDue(b, "new", { at: 1, needs: ["a"] }, "m"), "m new"],
      ])("%s still gets its turn", async (_, add, wanted) => {
        const [a, b] = await drained();
        await add(b);
        expect(sessionsOf(await a.claimDue(QUERY))).toContain(wanted);
      });

      test.each([
        [{ names: ["b"] }, 0],
        [{ scope: "other" }, 0],
        [{ maxPerScope: 1 }, 1],
      ])("another worker of the same store, with %j, gets only its own", async (other, count) => {
        const [a] = await drained();
        expect((await a.claimDue({ ...QUERY, ...other })).leases.length).toBe(count);
      });
    });

    test.each([2, 70])("a claim brings along all of its scope's %i rules, or none", async (count) => {
      const [a] = two();
      const wide = (key, kind, at) => row(key, { session: "", kind, at });
      const rules = [
        wide("rules", "note", 0),
        ...Array.from({ length: count }, (_, i) => wide(`r${i}`, "rule", i + 1)),
      ];
      await a.write("x", [
        ...rules,
        wide("thread", "chat", 0),
        row("own", { session: "other", kind: "rule" }),
      ]);
      await a.write("y", [wide("foreign", "rule", 0)]);
      await a.create(ref, {
        ...commit(1, [event(1)], [row("a", { kind: "agent" })]),
        due: { at: 5, needs: [], deaths: 0 },
      });
      const { contents } = await claimOne(a, { now: 5, names: [] });
      expect(contents?.scopeRules ?? rules).toEqual(rules);
    });

    test("agents' rows and others are found as one list, and go with their session", async () => {
      const [a] = two();
      const lease = await a.claim(ref, OWN);
      const rows = ["agent", "note", "call", "event"].map((kind, at) =>
        row(kind, { kind, at, state: at % 2 ? "" : "live" }),
      );
      await lease.commit(commit(1, [], [row("root", { kind: "agent", state: "host", at: 9 }), ...rows]));
      const kind = rows.map((each) => each.kind);
      expect(await a.find("x", { session: "s", kind, state: ["", "live"] })).toEqual(rows);
      expect(await a.find("x", { session: "s", kind, after: rows[0], limit: 2 })).toEqual(rows.slice(1, 3));
      expect(await a.find("x", { kind: "agent", prefix: "a" })).toEqual([rows[0]]);
      expect([
        await a.find("y", { kind: "agent", key: "agent" }),
        await a.find("y", { session: "s", kind }),
      ]).toEqual([[], []]);
      await lease.delete();
      await a.claim(ref, OWN);
      expect([await a.find("x", { kind }), await a.find("x", { kind: "agent", key: "agent" })]).toEqual([
        [],
        [],
      ]);
    });

    test("D6 of many who create a session one does, and its first claim brings all of it along", async () => {
      const stores = two();
      const rows = [
        {
          session: "s",
          kind: "input",
          key: "o'dd \0\"",
          state: "scratch",
          agent: "a",
          at: 1.5,
          seq: 1,
          data: ["\0\n\x1e"],
        },
      ];
      const events = [{ seq: 1, at: 1, message: { kind: "progress", agent_id: "a", status: "\x1e\n" } }];
      const first = {
        number: 1,
        events,
        rows,
        purge: [],
        due: { at: 5, needs: ["a"], deaths: 0, priority: 2 },
      };
      const made = await Promise.all(
        [0, 0, 1, 1].map((i) => stores[i].create({ scope: "x", session: "s" }, first)),
      );
      expect(made.filter(Boolean)).toEqual([true]);
      const lease = await claimOne(stores[0], { now: 5, names: ["a"] });
      expect(lease).toMatchObject({ seq: 1, due: first.due, contents: { events, rows, scopeRules: [] } });
      await lease.commit({ number: 1, events: [], purge: [], rows: [{ ...rows[0], data: "changed" }] });
      await lease.release();
      const again = await claimOne(stores[0], { now: 5, names: ["a"] });
      expect(again.contents?.rows ?? (await stores[0].find("x", { kind: "input" }))).toMatchObject([
        { data: "changed" },
      ]);
    });

    test("many reads of one row at once each get their own", async () => {
      const [a] = two();
      const keys = ["plain", "o'dd \0\"", "missing", "plain", "{b,}"];
      const rowOf = (key) => ({
        session: "s",
        kind: "note",
        key,
        state: "",
        agent: "",
        at: 0,
        seq: 0,
        data: key,
      });
      await a.write("x", keys.filter((key) => key !== "missing").map(rowOf));
      const reads = [...keys, ...keys].map((key) => a.find("x", { session: "s", kind: "note", key }));
      expect(await Promise.all(reads)).toEqual(
        [...keys, ...keys].map((key) => (key === "missing" ? [] : [rowOf(key)])),
      );
    });

    test("D6 a claim counts the owner that died at work, and a watcher hears of a release", async () => {
      const [a, b] = two();
      const query = { now: 50, names: [] };
      const woken = gate();
      onTestFinished(b.watch({ scope: "", session: "" }, "due", woken.open));
      await leaveDue(a, "s", { at: 1, deaths: 1 });
      await woken;
      expect((await claimOne(a, query)).due.deaths).toBe(1);
      await a.close();
      expect(await claimOne(b, { ...query, maxDeaths: 1 })).toEqual({ nextAt: undefined });
      expect((await claimOne(b, { ...query, maxDeaths: 2 })).due.deaths).toBe(2);
    });

    test("of many claims at once, one wins", async () => {
      const stores = two();
      const claims = await Promise.all(Array.from({ length: 8 }, (_, i) => stores[i % 2].claim(ref, OWN)));
      expect(claims.filter((claim) => claim !== "owned").length).toBe(1);
    });

    test("a closed store owns nothing and does nothing", async () => {
      const [a, b] = two();
      const lease = await a.claim(ref, OWN);
      await a.close();
      expect((await b.claim(ref, OWN)).generation).toBe(2);
      await expect(lease.commit(commit(1, []))).rejects.toEqual(code("closed"));
    });

    test("a commit is all or nothing, and a repeat changes nothing", async () => {
      const [a] = two();
      const lease = await a.claim(ref, OWN);
      for (let i = 0; i < 2; i++) await lease.commit(commit(1, [event(1)]));
      await expect(lease.commit(commit(2, [event(2), event(1)], [row("r")]))).rejects.toEqual(
        code("store_failed"),
      );
      expect([await a.events(ref, 0, 9), await a.find("x", { kind: "k" })]).toEqual([[event(1)], []]);
    });

    test("rows are filtered, ordered, paged, replaced and deleted", async () => {
      const [a] = two();
      const keys = async (query) =>
        (await a.find("x", { kind: "k", ...query })).map(({ key }) => key).join(" ");
      const rows = [
        row("b%", { at: 1, state: "on" }),
        row("ba", { at: 1, seq: 1, agent: "me" }),
        row("A", { at: 2, session: "t" }),
        row("z"),
      ];
      await a.write("x", [...rows, row("other", { kind: "j" })]);
      expect(
        await Promise.all(
          [
            {},
            { prefix: "b" },
            { prefix: "b%" },
            { prefix: "a" },
            { state: "on" },
            { session: "s", agent: "me" },
            { key: "A" },
            { after: rows[0], limit: 1 },
          ].map(keys),
        ),
      ).toEqual(["z b% ba A", "b% ba", "b%", "", "b%", "ba", "A", "ba"]);
      await a.write("x", [row("z", { state: "on" }), row("A", { session: "t", data: undefined })]);
      await a.write("x", [row("z")], { ifAbsent: true });
      expect([await keys({ state: "on" }), await keys({ session: "t" })]).toEqual(["z b%", ""]);
    });

    test("a purge removes an agent's scratch rows before the commit's own are written", async () => {
      const [a] = two();
      const lease = await a.claim(ref, OWN);
      const scratch = (key, agent) => row(key, { kind: "call", agent, state: "scratch" });
      const kept = row("kept", { kind: "call", agent: "a" });
      await lease.commit(
        commit(1, [], [scratch("gone", "a"), scratch("new", "a"), scratch("other", "b"), kept]),
      );
      await lease.commit(commit(2, [], [scratch("new", "a")], ["a"]));
      expect((await a.find("x", { kind: "call" })).map(({ key }) => key)).toEqual(["kept", "new", "other"]);
    });

    test("scopes do not meet, and deleting a session leaves the scope's own rows", async () => {
      const [a] = two();
      const other = { ...ref, scope: "y" };
      const leases = [await a.claim(ref, OWN), await a.claim(other, OWN)];
      for (const lease of leases)
        await lease.commit(commit(1, [event(1)], [row("mine"), row("shared", { session: "" })]));
      await leases[0].delete();
      expect([
        await a.sessions("x"),
        await a.events(ref, 0, 9),
        (await a.find("x", { kind: "k" })).length,
      ]).toEqual([[], [], 1]);
      expect([(await a.events(other, 0, 9)).length, (await a.find("y", { kind: "k" })).length]).toEqual([
        1, 2,
      ]);
      await a.claim(ref, OWN);
      await expect(leases[0].commit(commit(2, [event(2)]))).rejects.toEqual(code("session_lost"));
    });

    test("a name may hold any character", async () => {
      const [a] = two();
      const keys = [
        "",
        "\0",
        "\0a",
        "\x01",
        "\x01\x01",
        "\n",
        '"{a,b}\\',
        "$schema",
        "NULL",
        "gone",
        "é",
        "🙂",
      ];
      await a.write(
        "x'\0",
        keys.map((key) => row(key, { session: "s\0", data: key })),
      );
      const found = await a.find("x'\0", { kind: "k", session: "s\0" });
      expect(found.map(({ key, data }) => [key, data])).toEqual(keys.map((key) => [key, key]));
      expect([
        (await a.find("x'\0", { kind: "k", prefix: "\0" })).length,
        await a.sessions("x", "\0"),
      ]).toEqual([2, []]);
    });

    test("sessions that commit at once each get their own result", async () => {
      const [a] = two();
      const refs = ["good", "bad", "fenced", "also good"].map((session) => ({ ...ref, session }));
      const leases = await Promise.all(refs.map((each) => a.claim(each, OWN)));
      await leases[2].release();
      const results = await Promise.all(
        leases.map((lease, i) => {
          const rows = [row("r", { session: refs[i].session }), row("shared", { session: "", data: i })];
          const events = i === 1 ? [event(1), event(1)] : [event(1)];
          return lease.commit(commit(1, events, rows.slice(0, i < 2 ? 1 : 2))).then(
            () => "ok",
            (error) => error.code,
          );
        }),
      );
      expect(results).toEqual(["ok", "store_failed", "session_lost", "ok"]);
      expect((await a.find("x", { kind: "k" })).map(({ session, data }) => session || data)).toEqual([
        3,
        "also good",
        "good",
      ]);
    });

    test("a session needs an owner while it has none and an agent that has not ended", async () => {
      const [a, b] = two();
      const refs = ["live", "ended", "interrupted"].map((session, i) => ({ scope: `x${i}`, session }));
      for (const { scope, session } of refs) {
        const lease = await a.claim({ scope, session }, OWN);
        await lease.commit(commit(1, [], [row("a", { session, kind: "agent", state: session })]));
      }
      expect(await b.orphans()).toEqual([]);
      await a.close();
      expect(await b.orphans()).toEqual([refs[0], refs[2]]);
      await b.claim(refs[0], OWN);
      expect(await b.orphans()).toEqual([refs[2]]);
    });

    test("unfinished sessions are listed in pages, owned or not, of one scope or all", async () => {
      const [a, b] = two();
      const refs = [
        { scope: "y", session: "live" },
        { scope: "x", session: "ended" },
        { scope: "x", session: "interrupted" },
      ];
      for (const { scope, session } of refs) {
        const lease = await a.claim({ scope, session }, OWN);
        await lease.commit(commit(1, [], [row("a", { session, kind: "agent", state: session })]));
      }
      const first = await b.unfinished({ after: 0, limit: 1 });
      expect(first).toMatchObject([refs[0]]);
      expect(await b.unfinished({ after: first[0].position, limit: 9 })).toMatchObject([refs[2]]);
      expect(await b.unfinished({ scope: "x", after: 0, limit: 9 })).toMatchObject([refs[2]]);
    });

    test("a watcher on another connection is woken once a change can be read", async () => {
      const [a, b] = two();
      const lease = await a.claim(ref, OWN);
      const [log, rows] = [gate(), gate()];
      const stops = [
        b.watch(ref, "log", () =>
          b.events(ref, 0, 1).then(
            (found) => found.length && log.open(found),
            () => {},
          ),
        ),
        b.watch(ref, "rows", () =>
          b.find("x", { kind: "k" }).then(
            (found) => found.length && rows.open(found),
            () => {},
          ),
        ),
      ];
      await lease.commit(commit(1, [event(1)]));
      await a.write("x", [row("r")]);
      expect([await log, await rows]).toEqual([[event(1)], [row("r")]]);
      for (const stop of stops) stop();
    });
  });
}
