import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from "ai";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";
import { isOpen, type Message, Parts } from "./parts.tsx";

const id = new URLSearchParams(location.search).get("chat") || crypto.randomUUID();
const api = `/api/chat/${encodeURIComponent(id)}`;

// The server has the history, so a request need not carry it.
const transport = new DefaultChatTransport<Message>({
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, trigger, messageId, messages: messages.slice(-2) },
  }),
});

async function loadPage(before?: number): Promise<Message[]> {
  const response = await fetch(`${api}/messages?limit=20${before ? `&before=${before}` : ""}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const hasAnswers = (messages: Message[]): boolean =>
  lastAssistantMessageIsCompleteWithApprovalResponses({ messages }) ||
  lastAssistantMessageIsCompleteWithToolCalls({ messages });

const textOf = ({ parts }: Message): string =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("");

function Chat({ history }: { history: Message[] }): ReactNode {
  const [text, setText] = useState("");
  const [editing, setEditing] = useState<Message>();
  const [trouble, setTrouble] = useState<string>();
  const picker = useRef<HTMLInputElement>(null);
  /** Makes the last request again. The server knows a message by its id, so that repeats no turn. */
  const again = useRef<() => Promise<void>>(undefined);
  const chat = useChat<Message>({
    id,
    transport,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: ({ messages }) => hasAnswers(messages),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      const output = Intl.DateTimeFormat().resolvedOptions().timeZone;
      if (toolName === "timeZone") void chat.addToolOutput({ tool: toolName, toolCallId, output });
    },
  });
  const { messages, status, error, sendMessage, resumeStream, setMessages } = chat;
  const last = messages.at(-1);
  const busy = status === "submitted" || status === "streaming";
  const waiting = last?.metadata?.waiting === true;
  // A failed fetch throws a TypeError.
  const offline = error instanceof TypeError;

  const unsent = last?.role === "user";
  const answered = hasAnswers(messages);
  useEffect(() => {
    if (!(error instanceof TypeError)) return;
    const retry = (unsent && again.current) || (unsent || answered ? sendMessage : resumeStream);
    const timer = setTimeout(() => void retry(), 1000);
    return () => clearTimeout(timer);
  }, [error, unsent, answered, sendMessage, resumeStream]);

  // A stream changes only the last message, so what became of an earlier one's calls is in the history.
  const outdated = status === "ready" && messages.slice(0, -1).some(({ parts }) => parts.some(isOpen));
  useEffect(() => {
    if (!outdated) return;
    const update = (latest: Message[]): void =>
      setMessages((shown) =>
        shown.map((old) => (old !== shown.at(-1) && latest.find(({ id }) => id === old.id)) || old),
      );
    loadPage().then(update, () => {});
  }, [outdated, setMessages]);

  const attempt = (work: Promise<unknown>, failure: string): void => {
    setTrouble(undefined);
    work.catch(() => setTrouble(failure));
  };
  const stop = async (): Promise<void> => {
    if (!(await fetch(`${api}/stop`, { method: "POST" })).ok) throw new Error("The stop was refused.");
    if (!busy) await resumeStream();
  };
  const regenerate = (messageId: string): void => {
    again.current = () => chat.regenerate();
    void chat.regenerate({ messageId });
  };
  const submit = async (): Promise<void> => {
    const chosen = new DataTransfer();
    for (const file of picker.current?.files ?? []) chosen.items.add(file);
    const files = editing?.parts.filter((part) => part.type === "file") ?? chosen.files;
    if (picker.current) picker.current.value = "";
    again.current = undefined;
    setText("");
    setEditing(undefined);
    // It only closes the stream that waits for staff.
    if (busy) await chat.stop();
    await sendMessage({ text, files, ...(editing && { messageId: editing.id }) });
  };
  const respond = (id: string, approved: boolean): void =>
    void chat.addToolApprovalResponse({ id, approved });
  const before = messages[0]?.metadata?.before;
  const earlier = async (): Promise<void> => {
    const page = await loadPage(before);
    setMessages((shown) => (shown[0]?.metadata?.before === before ? [...page, ...shown] : shown));
  };
  const asking = last?.parts.some((part) => isToolUIPart(part) && part.state === "approval-requested");

  return (
    <>
      <main aria-busy={busy}>
        <div role="log">
          {before && (
            <button type="button" onClick={() => attempt(earlier(), "Earlier messages could not be loaded.")}>
              Earlier messages
            </button>
          )}
          {messages.length === 0 && <p>Ask about the return policy, or say "refund order 7".</p>}
          {messages.map((message) => (
            <div key={message.id} className={`turn by-${message.role}`}>
              <article className={message.role}>
                <Parts message={message} offline={offline} respond={message === last ? respond : undefined} />
              </article>
              {!busy && !offline && message.role === "user" && (
                <div className="actions">
                  <button
                    type="button"
                    onClick={() => {
                      setEditing(message);
                      setText(textOf(message));
                    }}
                  >
                    Edit
                  </button>
                  <button type="button" onClick={() => regenerate(message.id)}>
                    Retry
                  </button>
                </div>
              )}
            </div>
          ))}
          {error && <p role="alert">{offline ? "The server is away. Reconnecting…" : error.message}</p>}
          {trouble && <p role="alert">{trouble}</p>}
        </div>
      </main>
      {editing && (
        <p className="note">
          This replaces your message and all after it.{" "}
          <button
            type="button"
            onClick={() => {
              setEditing(undefined);
              setText("");
            }}
          >
            Cancel
          </button>
        </p>
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit();
        }}
      >
        <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} />
        <button type="submit" disabled={(busy && !waiting) || offline || text.trim() === ""}>
          Send
        </button>
        <button
          type="button"
          disabled={offline || !(status === "streaming" || asking)}
          onClick={() => attempt(stop(), "The reply could not be stopped.")}
        >
          Stop
        </button>
        <input type="file" multiple aria-label="Files" ref={picker} disabled={editing !== undefined} />
      </form>
    </>
  );
}

window.history.replaceState(null, "", `?chat=${encodeURIComponent(id)}`);
createRoot(document.getElementById("app") as HTMLElement).render(
  await loadPage().then(
    (history) => <Chat history={history} />,
    (error: Error) => <p role="alert">{error.message}</p>,
  ),
);
