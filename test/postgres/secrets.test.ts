import { secretsSuite } from "../store/secrets.ts";
import { postgres } from "../support/postgres.ts";

secretsSuite(postgres);
