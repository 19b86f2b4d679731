import { replaySuite } from "../../store/replay.ts";
import { sqlite } from "../../support/durable.ts";

replaySuite(sqlite);
