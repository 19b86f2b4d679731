import { limiterProcessSuite, limiterSuite } from "../store/limiters.ts";
import { postgres } from "../support/postgres.ts";

limiterSuite(postgres);
limiterProcessSuite(postgres);
