// Tells from a provider's error that a shorter prompt would be taken. No two providers say it in the same way.

const CONTEXT_IS_FULL: readonly RegExp[] = [
  // OpenAI, and servers that imitate it
  /context[_ ]length[_ ]exceeded|maximum context length|input tokens exceed the configured limit/i,
  /exceeds? (the )?(available |model's )?context (window|size|limit|length)/i,
  // Anthropic, Bedrock, Ollama
  /(prompt|input) (is )?too long|request_too_large|too many input tokens/i,
  // Gemini, xAI, Groq, Mistral
  /input token count.{0,40}exceeds the maximum|maximum prompt length/i,
  /reduce the length of the (messages|prompt|input)|too large for model with/i,
  // vLLM, Copilot, LM Studio, MiniMax
  /context length is only \d+|prompt token count of \d+ exceeds/i,
  /greater than the context length|context window exceeds limit/i,
  // Cohere, Together, Moonshot
  /too many tokens:|longer than the model's context/i,
  /exceeded model token limit|total message size \d+ exceeds limit/i,
];

/** OpenAI's words for one request that is over the limit for a whole minute. No wait helps, though its status is 429. */
const OVER_A_MINUTES_TOKENS = /request too large for .{1,200}? on tokens per min/i;

const MOST_WRAPPERS = 4;

/** Other rate limits have much the same words as a full context, and are known by their status. */
export function isTooLong(error: unknown, depth = 0): boolean {
  const fields = typeof error === "object" ? Object(error) : { message: String(error) };
  const { statusCode, message, code, responseBody, cause, lastError, error: inner } = fields;
  const said = [message, code, responseBody].join(" ");
  if (statusCode === 413 || OVER_A_MINUTES_TOKENS.test(said)) return true;
  if (statusCode === 429) return false;
  if (CONTEXT_IS_FULL.some((words) => words.test(said))) return true;
  return (
    depth < MOST_WRAPPERS && [cause, lastError, inner].some((each) => each && isTooLong(each, depth + 1))
  );
}
