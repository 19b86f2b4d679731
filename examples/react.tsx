// A React page on a sealbox server: its own list from the views, and the ready-made inbox beside it.
import { createElement, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { followSession, httpClient, type Views } from "sealbox/client";
import "sealbox/web";

const client = httpClient(location.href);
const followed = followSession(client.session("default"));

function Agents({ views: { tree, meter } }: { views: Views }): React.ReactNode {
  const { agents } = useSyncExternalStore(tree.subscribe, tree.snapshot);
  const { usd } = useSyncExternalStore(meter.subscribe, meter.total);
  return (
    <ul aria-label={`Agents, $${usd.toFixed(2)} so far`}>
      {agents.map((card) => (
        <li key={card.id}>{`${card.label}: ${card.status}`}</li>
      ))}
    </ul>
  );
}

function App(): React.ReactNode {
  const { views, status } = useSyncExternalStore(followed.subscribe, followed.snapshot);
  return (
    <main>
      {views ? <Agents views={views} /> : status}
      {createElement("sealbox-inbox", { client, session: "default" })}
    </main>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
