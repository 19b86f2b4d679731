import pg from "pg";
import { describe, inject, onTestFinished } from "vitest";
import { clientsOn } from "../client/on-store.ts";
import { storeContract } from "../store/contract.ts";
import { heavyPagesSuite } from "../store/heavy-pages.ts";
import { recoverySuite } from "../store/recovery.ts";
import { replaySuite } from "../store/replay.ts";
import { postgres } from "../support/postgres.ts";
import { checkReplaySuite } from "../testing/check-replay.ts";

storeContract(postgres);
heavyPagesSuite(postgres);
recoverySuite(postgres);
replaySuite(postgres);
clientsOn(postgres);
checkReplaySuite(postgres);

describe("on the host's pool of one connection, with its own settings", () =>
  storeContract(() => {
    const pool = new pg.Pool({
      // PgBouncer refuses `options`.
      connectionString: inject("postgresDirect"),
      max: 1,
      options: "-c default_transaction_isolation=serializable -c search_path=nowhere",
      types: { getTypeParser: () => () => "parsed by the host" },
    });
    onTestFinished(() => pool.end());
    const connect = postgres();
    return () => connect({}, pool);
  }));
