import { closeSuite } from "../runtime/host/worker/closing.ts";
import { readsSuite } from "../runtime/host/worker/reads.ts";
import { workerSuite } from "../runtime/host/worker/suite.ts";
import { versionSuite } from "../runtime/host/worker/versions.ts";
import { postgres } from "../support/postgres.ts";

workerSuite(postgres);
versionSuite(postgres);
closeSuite(postgres);
readsSuite(postgres);
