import { visible } from "./texts";

/** One of the server's sentences, in which names stand between backticks. */
export function Prose({ text }: { text: string }) {
  const parts = visible(text).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}
