import { eraseSuite } from "../store/erase.ts";
import { postgres } from "../support/postgres.ts";

/** Every row of every table, and the attachments' bytes as text. */
async function dump({ sql }) {
  const tables = await sql("SELECT tablename FROM pg_tables WHERE schemaname = '$schema'");
  const selects = tables.map(({ tablename }) => `SELECT t::text FROM $schema.${tablename} t`);
  return JSON.stringify(
    await sql([...selects, "SELECT encode(bytes, 'escape') FROM $schema.blobs"].join(" UNION ALL ")),
  );
}

eraseSuite(postgres, dump);
