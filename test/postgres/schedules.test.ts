import { scheduleSuite } from "../schedules/suite.ts";
import { postgres } from "../support/postgres.ts";

scheduleSuite(postgres);
