import { type DynamicToolUIPart, getToolName, isToolUIPart, type ToolUIPart, type UIMessage } from "ai";
import type { ReactNode } from "react";

/** What the handler says of a message beside its parts. */
export type Message = UIMessage<{
  before?: number;
  waiting?: boolean;
  stopped?: boolean;
  left_out?: { turns: number; summarised: boolean };
}>;

type Call = DynamicToolUIPart | ToolUIPart;
type Respond = (id: string, approved: boolean) => void;

export const isOpen = (part: Message["parts"][number]): boolean =>
  isToolUIPart(part) && !part.state.startsWith("output-");

/** Without `respond`, a newer message has come, and the call is no longer the person's to answer. */
function stateOf(part: Call, offline: boolean, respond: Respond | undefined): string {
  switch (part.state) {
    case "approval-requested":
      return respond ? "needs your approval" : "not answered";
    case "approval-responded":
      if (offline) return "your answer is waiting to be sent";
      return part.approval.approved ? "you approved" : "you denied";
    case "output-available":
      return "done";
    case "output-denied":
      return "denied";
    case "output-error":
      return part.errorText;
    default:
      return offline ? "no news" : "running";
  }
}

function Tool({
  part,
  offline,
  respond,
}: {
  part: Call;
  offline: boolean;
  respond: Respond | undefined;
}): ReactNode {
  const asks = part.state === "approval-requested" && respond;
  return (
    <div className={asks ? "tool asks" : "tool"}>
      <b>{getToolName(part)}</b> <code>{JSON.stringify(part.input)}</code>{" "}
      <i>{stateOf(part, offline, respond)}</i>
      {asks && (
        <div>
          <button type="button" onClick={() => respond(part.approval.id, true)}>
            Approve
          </button>{" "}
          <button type="button" onClick={() => respond(part.approval.id, false)}>
            Deny
          </button>
        </div>
      )}
    </div>
  );
}

export function Parts({
  message,
  offline,
  respond,
}: {
  message: Message;
  offline: boolean;
  respond: Respond | undefined;
}): ReactNode {
  const { left_out, stopped, waiting } = message.metadata ?? {};
  return (
    <>
      {message.parts.map((part, place) => {
        const key = `${message.id}-${place}`;
        if (isToolUIPart(part)) return <Tool key={key} part={part} offline={offline} respond={respond} />;
        if (part.type !== "file") return part.type === "text" && <p key={key}>{part.text}</p>;
        const name = part.filename ?? "file";
        return (
          <p key={key}>
            {/^image\/(png|jpeg|gif|webp)$/.test(part.mediaType) ? (
              <img src={part.url} alt={name} />
            ) : (
              <a href={part.url} download={name}>
                {name}
              </a>
            )}
          </p>
        );
      })}
      {stopped && <p className="note">Stopped.</p>}
      {waiting && respond && (
        <p className="note">
          A member of staff has to approve this. You can write meanwhile: it is read after that.
        </p>
      )}
      {left_out && (
        <p className="note">
          From here on, the assistant {left_out.summarised ? "has only a summary of" : "no longer sees"} the
          earliest messages.
        </p>
      )}
    </>
  );
}
