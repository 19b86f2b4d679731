import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses as sendAutomaticallyWhen,
} from "ai";
import { expect } from "vitest";
import { ADDRESS, fetchFrom, until } from "../front-end/support.ts";

/** What `useChat` is without React, opened as a page would: with the history. */
export async function open(handler, { id = "s", headers = {}, ...options } = {}) {
  const history = await fetchFrom(handler)(`${ADDRESS}/${encodeURIComponent(id)}/messages`, { headers });
  const state = {
    status: "ready",
    messages: await history.json(),
    snapshot: (value) => structuredClone(value),
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => state.messages.pop(),
    replaceMessage(index, message) {
      state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
    },
  };
  let requests = 0;
  const fetch = (url, init) => ++requests && fetchFrom(handler)(url, init);
  const transport = new DefaultChatTransport({ api: ADDRESS, fetch, headers });
  const chat = new AbstractChat({
    id,
    state,
    transport,
    sendAutomaticallyWhen,
    onToolCall: () => expect.unreachable(),
    ...options,
  });
  const parts = () => chat.messages.flatMap(({ parts }) => parts);
  const asked = () => (chat.lastMessage?.parts ?? []).filter(({ state }) => state === "approval-requested");
  return {
    chat,
    parts,
    asked,
    requests: () => requests,
    say: (text) => chat.sendMessage({ text }),
    lines: () =>
      parts().flatMap(({ text, toolName, state }) => text ?? (toolName ? `${toolName} ${state}` : [])),
    /** Presses a button on each approval part, and waits for the request that this causes. */
    async respond(approved, reason) {
      const before = requests;
      for (const { approval } of asked())
        await chat.addToolApprovalResponse({ id: approval.id, approved, reason });
      await until(() => requests > before && ["ready", "error"].includes(chat.status));
    },
  };
}
