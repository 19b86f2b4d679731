import { sqlite } from "../support/durable.ts";
import { secretsSuite } from "./secrets.ts";

secretsSuite(sqlite);
