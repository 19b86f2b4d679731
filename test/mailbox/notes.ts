export const note = (status, agent_id = "a") => ({ kind: "progress", agent_id, status });
export const texts = (envelopes) => envelopes.map(({ message }) => message.status ?? message.kind);
export const seqs = (envelopes) => envelopes.map(({ seq }) => seq);

export function sendMany(mailbox, count) {
  for (let i = 0; i < count; i++) mailbox.send(note("n"));
}
