import { operationsSuite } from "../store/operations.ts";
import { postgres } from "../support/postgres.ts";

operationsSuite(postgres);
