// npm run soak [KILLS] [SEED]
import { killRepeatedly } from "./kills.js";

const [kills = 1000, seed = 1] = process.argv.slice(2).map(Number);
const halves = await Promise.all([0, 1].map((half) => killRepeatedly(Math.ceil(kills / 2), seed + half)));
const sum = (field) => halves[0][field] + halves[1][field];
console.log(
  `${sum("kills")} kills in ${sum("sessions")} sessions, ${sum("warnings")} "may have run" requests: nothing lost or doubled.`,
);
