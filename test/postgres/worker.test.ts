import { workerSuite } from "../runtime/host/worker/suite.ts";
import { postgres } from "../support/postgres.ts";

workerSuite(postgres);
